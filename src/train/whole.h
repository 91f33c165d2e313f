/* A whole model as one kernel, so that the checker judges the very chain of kernels that training runs. */
#ifndef SEC_TRAIN_WHOLE_H
#define SEC_TRAIN_WHOLE_H

#include "train/model.h"

enum { SEC_WHOLE_FIRST_PARAM = 4 }; /* after ids, targets, h0 and c0 */

typedef struct {
    secant_kernel kernel;
    sec_model model;
    sec_device *device;
    char signature[8192];
} sec_whole;

/* Its dimensions are t and b, then v symbols, l layers, h units and e, which must be the model's.
 * It must stay at its address. */
void sec_whole_init(sec_whole *whole, const sec_model *model, secant_dtype dtype, sec_device *device);

#endif
