/* A launch is a kernel bound to a device and a shape. The trainer and the checker both call kernels through one:
 * open it, set attributes, prepare it, give its tensors and workspace their memory, and run it any number of times. */
#ifndef SEC_DEVICE_LAUNCH_H
#define SEC_DEVICE_LAUNCH_H

#include "device/device.h"
#include "ops/signature.h"

typedef enum { SEC_FORWARD_PASS, SEC_BACKWARD_PASS } sec_pass;

/* The size of an array that a sec_pass indexes. */
enum { SEC_PASS_KINDS = SEC_BACKWARD_PASS + 1 };

/* Returns "forward" or "backward". */
const char *sec_pass_name(sec_pass pass);

typedef struct {
    const secant_kernel *kernel;
    sec_device *device;
    secant_call call;

    /* The call's arrays, in which the owner sets each tensor's data. `out` follows `in` in one array, and `dout`
     * follows `din`, so a tensor's position in the signature indexes `in` and `din`. */
    secant_tensor *in;
    secant_tensor *out;
    secant_tensor *din;
    secant_tensor *dout;
    secant_tensor *rows;
    secant_attribute *attribute;
    secant_attribute *dim;

    int dims; /* the number of dimensions in the signature */
    bool prepared;
    sec_pool pool;
} sec_launch;

/* Describes contiguous tensors at some sizes, whose attributes may be NULL for the defaults; no kernel code runs yet.
 * With `as_reference`, every float tensor has the kernel's dtype and every gradient is dense, whatever the signature
 * says, as references want it. A launch must stay at its address, and is to be closed even if opening it failed. */
int sec_launch_open(sec_launch *launch, sec_device *device, const secant_kernel *kernel, const sec_signature *signature,
                    sec_sizes sizes, bool as_reference);

/* Sets an attribute. Does nothing if the kernel has none of that name. */
void sec_launch_set(sec_launch *launch, const char *attribute, double value);

/* Runs the kernel's `prepare`, and sets call.workspace_size to what the owner must provide. */
int sec_launch_prepare(sec_launch *launch);

/* Enqueues the kernel's forward pass on the device's stream. */
int sec_launch_forward(sec_launch *launch);

/* Enqueues the kernel's backward pass on the device's stream. */
int sec_launch_backward(sec_launch *launch);

/* Runs the kernel's `destroy` if it was prepared, and releases the call's arrays. The tensors' memory is the
 * owner's. */
void sec_launch_close(sec_launch *launch);

#endif
