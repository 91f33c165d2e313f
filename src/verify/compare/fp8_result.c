#include "verify/compare/fp8_result.h"

#include <math.h>

double sec_before_rounding(double got, double expected, secant_dtype dtype) {
    const double largest = sec_dtype(dtype)->max;
    const double overflow = copysign(largest + sec_ulp(largest, dtype) / 2, expected);
    const bool marks_overflow = dtype == SECANT_F8E4M3 ? isnan(got) : got == copysign(INFINITY, expected);
    if (marks_overflow && fabs(expected) >= fabs(overflow)) return expected;
    if (!isfinite(got) || isnan(expected)) return got;

    /* Below a power of two the numbers lie half as far apart. */
    const double magnitude = fabs(got);
    const double above = magnitude == largest ? INFINITY : magnitude + sec_ulp(magnitude, dtype) / 2;
    const double below = magnitude - sec_ulp(nextafter(magnitude, 0), dtype) / 2;
    return signbit(got) ? fmin(fmax(expected, -above), -below) : fmin(fmax(expected, below), above);
}

double sec_fp8_resolution(secant_dtype dtype) {
    return sec_dtype(dtype)->eps / 2;
}
