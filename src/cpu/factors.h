/* How the micro-kernel holds the factors of a product. A word is what fills one SIMD lane. In full precision, that is
 * one factor. In mixed precision it is two, rounded to bf16, since the processors' instructions multiply such pairs and
 * add both products to a sum in f32.
 *
 * Any pairing gives the same product, if both operands have it. Here factor k goes with factor k + SIMD_LANES, so that
 * two whole vectors make one vector of words, with no shuffle. A factor with no partner is paired with zero. */
#ifndef SEC_CPU_FACTORS_H
#define SEC_CPU_FACTORS_H

#include "cpu/vector.h"

#if defined(SEC_BF16_INSTRUCTIONS) && defined(SEC_TIER_NEON)
#include <arm_neon.h>
#endif

#if defined(SEC_BF16_PRODUCTS)
enum { FACTORS_PER_WORD = 2 };
#else
enum { FACTORS_PER_WORD = 1 };
#endif

enum { FACTORS_PER_VECTOR = FACTORS_PER_WORD * SIMD_LANES };

/* Returns the number of words that hold so many factors. */
static inline int64_t words_for(int64_t factors) {
    if (FACTORS_PER_WORD == 1) return factors;
    return factors / FACTORS_PER_VECTOR * SIMD_LANES + SEC_MIN(factors % FACTORS_PER_VECTOR, SIMD_LANES);
}

/* Returns the position of a word's first factor. */
static inline int64_t first_factor_of(int64_t word) {
    if (FACTORS_PER_WORD == 1) return word;
    return word / SIMD_LANES * FACTORS_PER_VECTOR + word % SIMD_LANES;
}

#if defined(SEC_BF16_PRODUCTS)

typedef uint32_t word_vec __attribute__((vector_size(VECTOR_BYTES)));

enum { BF16_BITS = 16 };

#define HIGH_HALF 0xffff0000U

/* Returns the bits of x rounded to the nearest bf16, in the high half of each word. A NaN stays one. A subnormal
 * number becomes zero, as the instructions would take it. */
ALWAYS_INLINE word_vec round_to_bf16(vec x) {
    const word_vec bits = (word_vec)x;
    const int_vec magnitude = (int_vec)(bits & 0x7fffffffU);
    const word_vec is_nan = (word_vec)(magnitude > 0x7f800000);
    const word_vec is_normal = (word_vec)(magnitude >= 0x00800000);

    const word_vec ties_to_even = 0x7fffU + ((bits >> BF16_BITS) & 1U);
    return ((bits + ties_to_even) | is_nan) & is_normal & HIGH_HALF;
}

/* Returns the words that pair each SIMD lane of `first` with that of `second`. */
ALWAYS_INLINE vec to_words(vec first, vec second) {
#if defined(SEC_BF16_INSTRUCTIONS) && defined(SEC_TIER_AVX512)
    /* The conversion gives all of `first` and then all of `second`. Word j is made of numbers j and j + SIMD_LANES of
     * those. */
    const word_vec lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const word_vec index_pairs = lane | ((lane + SIMD_LANES) << BF16_BITS);
    return (vec)_mm512_permutexvar_epi16((__m512i)index_pairs, (__m512i)_mm512_cvtne2ps_pbh(second, first));
#else
    return (vec)(round_to_bf16(first) >> BF16_BITS | round_to_bf16(second));
#endif
}

/* Returns sums + the products of one word with each of a vector of words. */
ALWAYS_INLINE vec add_products(vec sums, const real *word, vec words) {
    uint32_t bits;
    memcpy(&bits, word, sizeof bits);
    const word_vec a = bits + (word_vec){0};

#if defined(SEC_BF16_INSTRUCTIONS) && defined(SEC_TIER_AVX512)
    return (vec)_mm512_dpbf16_ps((__m512)sums, (__m512bh)a, (__m512bh)words);
#elif defined(SEC_BF16_INSTRUCTIONS)
    return (vec)vbfdotq_f32((float32x4_t)sums, (bfloat16x8_t)a, (bfloat16x8_t)words);
#else
    const word_vec b = (word_vec)words;
    sums += (vec)(a & HIGH_HALF) * (vec)(b & HIGH_HALF);
    return sums + (vec)(a << BF16_BITS) * (vec)(b << BF16_BITS);
#endif
}

#else

ALWAYS_INLINE vec to_words(vec first, vec second) {
    (void)second;
    return first;
}

ALWAYS_INLINE vec add_products(vec sums, const real *word, vec words) {
    return sums + *word * words;
}

#endif

/* Returns a vector of words from a row, of which so many factors remain. */
ALWAYS_INLINE vec load_words_along(const real *row, int64_t remaining) {
    const bool has_partners = FACTORS_PER_WORD > 1 && remaining > SIMD_LANES;
    const vec partners = has_partners ? vec_load(row + SIMD_LANES, remaining - SIMD_LANES) : vec_broadcast(0);
    return to_words(vec_load(row, remaining), partners);
}

/* Returns one word of each of some columns, whose `depth` factors lie `stride` apart. */
ALWAYS_INLINE vec load_words_across(const real *columns, int64_t count, int64_t stride, int64_t depth, int64_t word) {
    const int64_t k = first_factor_of(word);
    const bool has_partners = FACTORS_PER_WORD > 1 && k + SIMD_LANES < depth;
    const vec partners = has_partners ? vec_load(columns + (k + SIMD_LANES) * stride, count) : vec_broadcast(0);
    return to_words(vec_load(columns + k * stride, count), partners);
}

/* Turns a row of `depth` factors into words. The last vector has a word for each factor that remains, or is full. */
ALWAYS_INLINE void pack_row(real *words, const real *row, int64_t depth) {
    for (int64_t k = 0; k < depth; k += FACTORS_PER_VECTOR)
        vec_store(words + k / FACTORS_PER_WORD, load_words_along(row + k, depth - k), depth - k);
}

#endif
