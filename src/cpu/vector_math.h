/* Elementary functions of vectors. exp, sigmoid and tanh are right to within 3 ULPs, and a NaN stays a NaN. */
#ifndef SEC_CPU_VECTOR_MATH_H
#define SEC_CPU_VECTOR_MATH_H

#include "cpu/vector.h"

/* The layout of the float type, and the degrees at which the two series below reach its precision.
 * ln 2 = LN2_HIGH + LN2_LOW, where LN2_HIGH has so few bits that its product with any exponent is exact. */
#if defined(SEC_REAL_F32)
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127, EXP_DEGREE = 7, ATANH_DEGREE = 8 };

#define LN2_HIGH ((real)0x1.62e4p-1)
#define LN2_LOW ((real)1.42860682030941723212e-6)
#else
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023, EXP_DEGREE = 13, ATANH_DEGREE = 17 };

#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 1.90821492927058770002e-10
#endif

#define LN2 0.693147180559945309
#define INVERSE_LN2 ((real)1.44269504088896340736)

/* exp(x) = scale (1 + excess), where scale = 2^n for the integer n nearest to x / ln 2. */
typedef struct {
    vec scale;  /* 0 where exp(x) would be subnormal */
    vec excess; /* exp(x - n ln 2) - 1 */
} exp_factors;

/* Returns exp(r) - 1 by its Taylor series, for |r| <= (ln 2) / 2. */
ALWAYS_INLINE vec expm1_series(vec r) {
    static const double inverse_factorial[] = {
        1,         1,          1. / 2,      1. / 6,       1. / 24,       1. / 120,       1. / 720,
        1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};

    vec series = vec_broadcast((real)inverse_factorial[EXP_DEGREE]);
#pragma GCC unroll 16
    for (int k = EXP_DEGREE - 1; k >= 2; k--) series = series * r + (real)inverse_factorial[k];
    return r + r * r * series;
}

/* Returns the factors of exp(x), for x <= 0. They are kept apart so that tanh can form exp(x) - 1 accurately. */
ALWAYS_INLINE exp_factors factor_exp(vec x) {
    const real lowest = (real)(-EXPONENT_BIAS * LN2);
    x = vec_select(x < lowest, vec_broadcast(lowest), x);

    /* Adding 1.5 * 2^FRACTION_BITS rounds to an integer, and leaves that integer in the low bits of the sum. With the
     * bias added too, those bits are the exponent field of 2^n. */
    const real rounding_offset = (real)(1.5 * (double)((int64_t)1 << FRACTION_BITS)) + EXPONENT_BIAS;
    const vec rounded = x * INVERSE_LN2 + rounding_offset;
    const vec n = rounded - rounding_offset;
    const vec remainder = x - n * LN2_HIGH - n * LN2_LOW;
    const int_vec exponent_field = (int_vec)rounded & (2 * EXPONENT_BIAS + 1);

    return (exp_factors){.scale = (vec)(exponent_field << FRACTION_BITS), .excess = expm1_series(remainder)};
}

/* Returns exp(x), for x <= 0. */
ALWAYS_INLINE vec vec_exp_nonpositive(vec x) {
    const exp_factors factors = factor_exp(x);
    return factors.scale + factors.scale * factors.excess;
}

/* Returns 1 / (1 + exp(-x)). With e = exp(-|x|), which cannot overflow, that is 1 / (1 + e) above zero and
 * e / (1 + e) below. */
ALWAYS_INLINE vec vec_sigmoid(vec x) {
    const vec e = vec_exp_nonpositive(vec_negative_abs(x));
    return vec_select(x < 0, e, vec_broadcast(1)) / (1 + e);
}

/* Returns tanh(x). With m = exp(-2|x|) - 1, tanh |x| = -m / (2 + m), which keeps its accuracy near zero. */
ALWAYS_INLINE vec vec_tanh(vec x) {
    const exp_factors factors = factor_exp(2 * vec_negative_abs(x));
    const vec m = (factors.scale - 1) + factors.scale * factors.excess;
    return vec_copysign(m / (2 + m), x);
}

/* Returns log(1 + x), for x in [0, 1]. That is 2 atanh(u) with u = x / (2 + x), summed as a series in u^2. */
ALWAYS_INLINE vec vec_log1p_unit_interval(vec x) {
    const vec u = x / (2 + x);
    vec series = {0};
    for (int k = ATANH_DEGREE; k >= 0; k--) series = series * u * u + (real)(2.0 / (2 * k + 1));
    return u * series;
}

#endif
