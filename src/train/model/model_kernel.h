/* A whole model, or one of its modules, as one kernel, so that the checker judges the very chain of kernels that
 * training runs. The final states are outputs, so any synthetic gradient there, and with it the surrogate loss, is
 * covered. */
#ifndef SEC_TRAIN_MODEL_MODEL_KERNEL_H
#define SEC_TRAIN_MODEL_MODEL_KERNEL_H

#include "device/device.h"
#include "train/model/model.h"

typedef struct {
    secant_kernel kernel;
    sec_model model;
    int module; /* its block, or -1 for the model */
    sec_device *device;
    char signature[16384];
} sec_whole;

/* Its dimensions are b lanes, t steps where there is time, and h, which must be the model's. Each parameter is an
 * input that is named as in a checkpoint. It must stay at its address. */
void sec_whole_init(sec_whole *whole, const sec_model *model, int module, secant_dtype dtype, sec_device *device);

#endif
