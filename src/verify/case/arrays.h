/* The values of a kernel's tensors, as the checker holds them. */
#ifndef SEC_VERIFY_CASE_ARRAYS_H
#define SEC_VERIFY_CASE_ARRAYS_H

#include "ops/signature.h"

/* Each array is a tensor's elements as doubles in row-major order, whatever its dtype and strides, or NULL. They are
 * named and numbered as in secant_call. A kernel's arguments are `in` and `dout`, and its results `out` and `din`. */
typedef struct {
    double *in[SEC_MAX_TENSORS];   /* the inputs */
    double *out[SEC_MAX_TENSORS];  /* the outputs */
    double *dout[SEC_MAX_TENSORS]; /* the gradients of the outputs, or "upstream gradients", which backward is given */
    double *din[SEC_MAX_TENSORS];  /* the gradients of the inputs, which backward computes */
} sec_arrays;

#endif
