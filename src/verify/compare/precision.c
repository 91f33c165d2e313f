#include "verify/compare/precision.h"

#include <float.h>
#include <math.h>

/* Correct code may flush subnormal numbers to zero. In f16 they are too large to give up, so they must be kept. */
static const sec_precision storage[SEC_DTYPE_END] = {
    [SECANT_F64] = {.eps = DBL_EPSILON, .underflow = DBL_MIN, .kind = SEC_FULL_PRECISION},
    [SECANT_F32] = {.eps = FLT_EPSILON, .underflow = FLT_MIN, .kind = SEC_FULL_PRECISION},
    [SECANT_F16] = {.eps = 0x1p-10, .underflow = 0x1p-24, .kind = SEC_LOW_PRECISION},
    [SECANT_BF16] = {.eps = 0x1p-7, .underflow = FLT_MIN, .kind = SEC_LOW_PRECISION},
    [SEC_F8_E4M3] = {.eps = 0x1p-3, .underflow = 0x1p-9, .kind = SEC_LOW_PRECISION},
    [SEC_F8_E5M2] = {.eps = 0x1p-2, .underflow = 0x1p-16, .kind = SEC_LOW_PRECISION},
    [SEC_WIDE] = {.eps = (double)LDBL_EPSILON, .underflow = DBL_MIN, .kind = SEC_FULL_PRECISION},
};

/* TF32 keeps 11 bits of each factor of a product, and has the range of f32. */
static const sec_precision tf32 = {.eps = 0x1p-10, .underflow = 0, .kind = SEC_LOW_PRECISION};

sec_precision sec_storage_precision(secant_dtype dtype) {
    return storage[sec_part_of(dtype)];
}

sec_precision sec_tensor_precision(const secant_kernel *kernel, secant_dtype dtype) {
    const sec_precision arithmetic = sec_storage_precision(sec_compute_dtype(kernel->dtype));
    const sec_precision precision = sec_coarser_precision(sec_storage_precision(dtype), arithmetic);

    if (kernel->flags & SECANT_TF32) return sec_coarser_precision(precision, tf32);
    return precision;
}

sec_precision sec_coarser_precision(sec_precision a, sec_precision b) {
    return (sec_precision){
        .eps = fmax(a.eps, b.eps),
        .underflow = fmax(a.underflow, b.underflow),
        .kind = a.eps > b.eps ? a.kind : b.kind,
    };
}
