/* How exactly a correct kernel can be expected to hold the values of a tensor, for each dtype. */
#ifndef SEC_VERIFY_COMPARE_PRECISION_H
#define SEC_VERIFY_COMPARE_PRECISION_H

#include "core/dtype.h"

/* Several thresholds have one value for each of these classes. */
typedef enum {
    SEC_FULL_PRECISION, /* f32 and f64, where values are stored as exactly as they are computed */
    SEC_LOW_PRECISION,  /* f16, bf16, fp8 and TF32, where storing a value loses far more than computing it did */
    SEC_PRECISION_CLASSES
} sec_precision_class;

typedef struct {
    double eps;       /* one "rounding": the relative spacing of the values */
    double underflow; /* a value smaller than this may be lost altogether */
    sec_precision_class kind;
} sec_precision;

/* Returns the precision of values that are stored in a dtype. Integers are exact, so theirs is all zero. */
sec_precision sec_storage_precision(secant_dtype dtype);

/* Returns the precision of one of a kernel's tensors: the coarsest of its storage, the kernel's arithmetic, and TF32 if
 * the kernel declares that. */
sec_precision sec_tensor_precision(const secant_kernel *kernel, secant_dtype dtype);

/* Returns a precision that allows for both of two. */
sec_precision sec_coarser_precision(sec_precision a, sec_precision b);

#endif
