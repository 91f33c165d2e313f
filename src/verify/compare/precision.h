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
    bool truncates; /* it may cut both factors of a product towards zero, as tensor cores do in TF32 */
} sec_precision;

/* Returns the precision of values that are stored in a dtype. Integers are exact, so theirs is all zero. */
sec_precision sec_storage_precision(secant_dtype dtype);

/* Returns whether a resolution is far coarser than a dtype with a given eps usually allows, so that it needs a reason.
 */
bool sec_is_blunt(double resolution, double eps);

/* Returns a precision that allows for both of two. */
sec_precision sec_coarser_precision(sec_precision a, sec_precision b);

#endif
