/* Vectors of the tier's width, with exp, sigmoid and tanh to within 3 ULPs. A NaN stays a NaN. */
#ifndef SEC_CPU_VECTOR_H
#define SEC_CPU_VECTOR_H

#include "cpu/tier.h"

#if defined(SEC_TIER_AVX512)
#include <immintrin.h>
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits ivec __attribute__((vector_size(VECTOR_BYTES)));

#define INLINE static inline __attribute__((always_inline))

INLINE vec splat(real x) { return x - (vec){0}; }
INLINE vec choose(ivec mask, vec yes, vec no) { return (vec)((mask & (ivec)yes) | (~mask & (ivec)no)); }

/* Load and store the first min(n, LANES) lanes, touching no memory past them. The other lanes load as 0. */
#if defined(SEC_TIER_AVX512)
INLINE __mmask16 words_of(int64_t n) { return (__mmask16)((1U << SEC_MIN(n, LANES) * (16 / LANES)) - 1); }
INLINE vec load(const real *from, int64_t n) { return (vec)_mm512_maskz_loadu_ps(words_of(n), from); }
INLINE void store(real *to, vec x, int64_t n) { _mm512_mask_storeu_ps(to, words_of(n), (__m512)x); }
#else
INLINE vec load(const real *from, int64_t n) {
    vec whole;
    if (n >= LANES) return memcpy(&whole, from, sizeof whole), whole;
    real part[LANES] = {0};
    memcpy(part, from, (size_t)n * sizeof(real));
    return memcpy(&whole, part, sizeof whole), whole;
}

INLINE void store(real *to, vec x, int64_t n) {
    if (n >= LANES) {
        memcpy(to, &x, sizeof x);
        return;
    }
    real part[LANES];
    memcpy(part, &x, sizeof x);
    memcpy(to, part, (size_t)n * sizeof(real));
}
#endif

/* True in the first n lanes. */
INLINE ivec first_lanes(int64_t n) {
    ivec lane = {0};
    for (int k = 0; k < LANES; k++) lane[k] = k;
    return lane < (real_bits)SEC_MIN(n, LANES);
}

INLINE real sum_lanes(vec x) {
#pragma GCC unroll 4
    for (int half = LANES / 2; half; half /= 2)
#pragma GCC unroll 8
        for (int k = 0; k < half; k++) x[k] += x[k + half];
    return x[0];
}

/* For x <= 0, exp(x) = scale (1 + tail): scale = 2^n, and tail = exp(x - n ln 2) - 1 by its Taylor series.
 * Where the result would be subnormal, scale is 0. */
typedef struct {
    vec scale, tail;
} exp_parts;

INLINE exp_parts split_exp(vec x) {
    const real ln2_high = (real)(sizeof(real) == 4 ? 0x1.62e4p-1 : 0x1.62e42feep-1); /* n times it is exact */
    const real ln2_low = (real)(sizeof(real) == 4 ? 1.42860682030941723212e-6 : 1.90821492927058770002e-10);
    const real lowest = (real)(-EXPONENT_BIAS * 0.693147180559945309);
    const real rounder = (real)(1.5 * (double)((int64_t)1 << FRACTION_BITS)) + EXPONENT_BIAS;
    x = choose(x < lowest, splat(lowest), x);
    vec shifted = x * (real)1.44269504088896340736 + rounder; /* its low bits are n + the bias */
    vec n = shifted - rounder, r = x - n * ln2_high - n * ln2_low;
    static const double inverse_factorial[] = {
        1,         1,          1. / 2,      1. / 6,       1. / 24,       1. / 120,       1. / 720,
        1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    vec series = splat((real)inverse_factorial[EXP_TERMS]);
#pragma GCC unroll 16
    for (int k = EXP_TERMS - 1; k >= 2; k--) series = series * r + (real)inverse_factorial[k];
    return (exp_parts){(vec)(((ivec)shifted & (2 * EXPONENT_BIAS + 1)) << FRACTION_BITS), r + r * r * series};
}

INLINE vec exp_of_negative(vec x) {
    exp_parts e = split_exp(x);
    return e.scale + e.scale * e.tail;
}

INLINE ivec sign_bits(void) { return (ivec)splat((real)-0.0); }
INLINE vec minus_abs(vec x) { return (vec)((ivec)x | sign_bits()); }

/* With e = exp(-|x|): 1 / (1 + e) above zero, and e / (1 + e) below. */
INLINE vec vector_sigmoid(vec x) {
    vec e = exp_of_negative(minus_abs(x));
    return choose(x < 0, e, splat(1)) / (1 + e);
}

/* With m = exp(-2|x|) - 1: tanh |x| = -m / (2 + m), which keeps its accuracy near zero. */
INLINE vec vector_tanh(vec x) {
    exp_parts e = split_exp(2 * minus_abs(x));
    vec m = (e.scale - 1) + e.scale * e.tail;
    return (vec)(((ivec)(m / (2 + m)) & ~sign_bits()) | ((ivec)x & sign_bits()));
}

#endif
