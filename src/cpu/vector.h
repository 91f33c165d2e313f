/* SIMD vectors of the tier's width: the vocabulary in which the tuned kernels are written.
 *
 * They are the compiler's vector extensions, so + - * / and the comparisons work on each SIMD lane, and a scalar
 * operand is broadcast. A comparison gives a mask: an int_vec with all bits set in the SIMD lanes where it holds.
 *
 * A loop over `count` elements needs no separate tail, since vec_load and vec_store take the number that remain:
 *
 *     for (int64_t i = 0; i < count; i += SIMD_LANES) vec_store(y + i, 2 * vec_load(x + i, count - i), count - i);
 *
 * The kernels are compiled with -ffp-contract=fast, so a product that feeds a sum becomes a fused multiply-add on the
 * tiers that have one. Rearranging such an expression can change the last bit of a result. */
#ifndef SEC_CPU_VECTOR_H
#define SEC_CPU_VECTOR_H

#include "cpu/tier.h"

#if defined(SEC_TIER_AVX512)
#include <immintrin.h>
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits int_vec __attribute__((vector_size(VECTOR_BYTES)));

/* For the bodies of hot loops, whose vectors must stay in registers. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Returns x in every SIMD lane. Subtracting zero keeps the sign of -0.0, which adding zero would lose. */
ALWAYS_INLINE vec vec_broadcast(real x) {
    return x - (vec){0};
}

/* Returns `if_set` in the SIMD lanes where the mask holds, and `if_clear` in the others. */
ALWAYS_INLINE vec vec_select(int_vec mask, vec if_set, vec if_clear) {
    return (vec)((mask & (int_vec)if_set) | (~mask & (int_vec)if_clear));
}

/* vec_load and vec_store move min(remaining, SIMD_LANES) elements, and touch no memory past them. The other SIMD
 * lanes load as 0. */
#if defined(SEC_TIER_AVX512)

/* Returns a bit for each 32-bit word of the elements to move, so that one instruction serves both float types. */
ALWAYS_INLINE __mmask16 word_mask(int64_t remaining) {
    const int64_t words = SEC_MIN(remaining, SIMD_LANES) * (16 / SIMD_LANES);
    return (__mmask16)((1U << words) - 1);
}

ALWAYS_INLINE vec vec_load(const real *from, int64_t remaining) {
    return (vec)_mm512_maskz_loadu_ps(word_mask(remaining), from);
}

ALWAYS_INLINE void vec_store(real *to, vec x, int64_t remaining) {
    _mm512_mask_storeu_ps(to, word_mask(remaining), (__m512)x);
}

#else

ALWAYS_INLINE vec vec_load(const real *from, int64_t remaining) {
    vec x;
    if (remaining >= SIMD_LANES) {
        memcpy(&x, from, sizeof x);
        return x;
    }

    real padded[SIMD_LANES] = {0};
    memcpy(padded, from, bytes_of_reals(remaining));
    memcpy(&x, padded, sizeof x);
    return x;
}

ALWAYS_INLINE void vec_store(real *to, vec x, int64_t remaining) {
    if (remaining >= SIMD_LANES) {
        memcpy(to, &x, sizeof x);
        return;
    }

    real elements[SIMD_LANES];
    memcpy(elements, &x, sizeof x);
    memcpy(to, elements, bytes_of_reals(remaining));
}

#endif

/* Returns the mask of the SIMD lanes that vec_load fills from memory. */
ALWAYS_INLINE int_vec vec_loaded_lanes(int64_t remaining) {
    int_vec lane_index = {0};
    for (int lane = 0; lane < SIMD_LANES; lane++) lane_index[lane] = lane;
    return lane_index < (real_bits)SEC_MIN(remaining, SIMD_LANES);
}

/* Returns the sum of the SIMD lanes, added as a balanced tree. */
ALWAYS_INLINE real vec_sum(vec x) {
#pragma GCC unroll 4
    for (int half = SIMD_LANES / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
        for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];
    }
    return x[0];
}

/* Returns the sign bit alone, in every SIMD lane. */
ALWAYS_INLINE int_vec vec_sign_bit(void) {
    return (int_vec)vec_broadcast((real)-0.0);
}

/* Returns -|x|. */
ALWAYS_INLINE vec vec_negative_abs(vec x) {
    return (vec)((int_vec)x | vec_sign_bit());
}

/* Returns the magnitude of `magnitude` with the sign of `sign`. */
ALWAYS_INLINE vec vec_copysign(vec magnitude, vec sign) {
    return (vec)(((int_vec)magnitude & ~vec_sign_bit()) | ((int_vec)sign & vec_sign_bit()));
}

/* sums[i] += terms[i], for each i below `count`. */
ALWAYS_INLINE void add_elements(real *sums, const real *terms, int64_t count) {
    for (int64_t i = 0; i < count; i += SIMD_LANES) {
        const int64_t remaining = count - i;
        vec_store(sums + i, vec_load(sums + i, remaining) + vec_load(terms + i, remaining), remaining);
    }
}

#endif
