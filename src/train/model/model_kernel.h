/* A whole model, or one of its DNI modules, as one kernel, so that the checker judges the very chain of kernels that
 * training runs. The final states are outputs, so any synthetic gradient there, and with it the surrogate loss, is
 * covered. */
#ifndef SEC_TRAIN_MODEL_MODEL_KERNEL_H
#define SEC_TRAIN_MODEL_MODEL_KERNEL_H

#include "device/device.h"
#include "train/model/model.h"

typedef struct {
    secant_kernel kernel;
    sec_model model;
    int dni_group; /* the DNI module that the kernel is, or SEC_NO_GROUP if it is the model */
    sec_device *device;
    char signature[16384];
} sec_model_kernel;

/* Describes the kernel, which computes in `dtype` on `device`. Its dimensions are the batch size b, the time steps t of
 * a recurrent model, and h, which must be the model's `hidden`. Each parameter is an input that is named as in a
 * checkpoint. A model kernel must stay at its address, and needs no closing. */
void sec_model_kernel_init(sec_model_kernel *model_kernel, const sec_model *model, int dni_group, secant_dtype dtype,
                           sec_device *device);

#endif
