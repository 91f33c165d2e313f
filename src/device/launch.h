/* A kernel bound to a device and a shape: how the trainer and the checker both call kernels. */
#ifndef SEC_DEVICE_LAUNCH_H
#define SEC_DEVICE_LAUNCH_H

#include "device/device.h"
#include "ops/signature.h"

typedef struct {
    const secant_kernel *kernel;
    sec_device *device;
    secant_call call;
    secant_tensor *in, *out, *din, *dout, *rows; /* the call's arrays, where the owner puts the data */
    secant_attribute *attribute;
    int dims;
    bool prepared;
    sec_pool pool;
} sec_launch;

/* Describes contiguous tensors and default attributes; no kernel code runs yet. With `uniform`, every float tensor
 * has the kernel's dtype and every gradient is dense, whatever the signature says, as references want it.
 * A launch must stay at its address, and is closed even if opening it failed. */
int sec_launch_open(sec_launch *launch, sec_device *device, const secant_kernel *kernel, const sec_signature *signature,
                    const int64_t *dims, bool uniform);

/* Does nothing if the kernel has no such attribute. */
void sec_launch_set(sec_launch *launch, const char *attribute, double value);

/* Runs the kernel's `prepare`, and sets call.workspace_size for the owner to provide. */
int sec_launch_prepare(sec_launch *launch);

/* These enqueue on the device's stream. */
int sec_launch_forward(sec_launch *launch);
int sec_launch_backward(sec_launch *launch);

void sec_launch_close(sec_launch *launch);

#endif
