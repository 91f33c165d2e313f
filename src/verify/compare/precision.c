#include "verify/compare/precision.h"

#include <float.h>
#include <math.h>

/* Correct code may flush subnormal numbers to zero. In f16 they are too large to give up, so they must be kept. */
static const sec_precision storage[SEC_DTYPE_END] = {
    [SECANT_F64] = {.eps = DBL_EPSILON, .underflow = DBL_MIN, .kind = SEC_FULL_PRECISION},
    [SECANT_F32] = {.eps = FLT_EPSILON, .underflow = FLT_MIN, .kind = SEC_FULL_PRECISION},
    [SECANT_F16] = {.eps = 0x1p-10, .underflow = 0x1p-24, .kind = SEC_LOW_PRECISION},
    [SECANT_BF16] = {.eps = 0x1p-7, .underflow = FLT_MIN, .kind = SEC_LOW_PRECISION},
    [SECANT_F8E4M3] = {.eps = 0x1p-3, .underflow = 0x1p-9, .kind = SEC_LOW_PRECISION},
    [SECANT_F8E5M2] = {.eps = 0x1p-2, .underflow = 0x1p-16, .kind = SEC_LOW_PRECISION},
    [SEC_WIDE] = {.eps = (double)LDBL_EPSILON, .underflow = DBL_MIN, .kind = SEC_FULL_PRECISION},
};

/* A single element is resolved to about 40 roundings in f32 and f64, and to 4 in a narrower type. */
static const double BLUNT_ROUNDINGS = 1000;
static const double BLUNT_NARROW_ROUNDINGS = 12;

sec_precision sec_storage_precision(secant_dtype dtype) {
    return storage[sec_part_of(dtype)];
}

bool sec_is_blunt(double resolution, double eps) {
    const double roundings = eps > FLT_EPSILON ? BLUNT_NARROW_ROUNDINGS : BLUNT_ROUNDINGS;
    return resolution > roundings * eps;
}

sec_precision sec_coarser_precision(sec_precision a, sec_precision b) {
    return (sec_precision){
        .eps = fmax(a.eps, b.eps),
        .underflow = fmax(a.underflow, b.underflow),
        .kind = a.eps > b.eps ? a.kind : b.kind,
        .truncates = (a.truncates && a.eps >= b.eps) || (b.truncates && b.eps >= a.eps),
    };
}
