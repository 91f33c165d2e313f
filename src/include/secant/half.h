/* Conversions for 16-bit and 8-bit floats, rounding to nearest even, for hosts whose compiler has no such types.
 *
 *     f32      1 sign bit, 8 exponent bits with a bias of 127, 23 fraction bits
 *     bf16     the upper half of an f32
 *     f16      1 sign bit, 5 exponent bits with a bias of 15, 10 fraction bits
 *     f8e5m2   the upper half of an f16
 *     f8e4m3   1 sign bit, 4 exponent bits with a bias of 7, 3 fraction bits; no infinity, and one NaN of each sign
 */
#ifndef SECANT_HALF_H
#define SECANT_HALF_H

#include <secant/kernel.h>

/* Returns the bits of a float. */
SECANT_INLINE uint32_t secant_bits_of_(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Returns the float that has these bits. */
SECANT_INLINE float secant_float_of_(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Returns the value of a bf16, exactly. */
SECANT_INLINE float secant_from_bf16(uint16_t h) {
    return secant_float_of_((uint32_t)h << 16);
}

/* Returns the nearest bf16. */
SECANT_INLINE uint16_t secant_to_bf16(float x) {
    const uint32_t bits = secant_bits_of_(x);

    /* A NaN gets its quiet bit, so that it stays a NaN without its lower half. */
    if ((bits & 0x7fffffffU) > 0x7f800000U) return (uint16_t)(bits >> 16 | 0x40U);

    const uint32_t is_odd = bits >> 16 & 1U;
    return (uint16_t)((bits + 0x7fffU + is_odd) >> 16);
}

/* Returns the value of an f16, exactly. */
SECANT_INLINE float secant_from_f16(uint16_t h) {
    const uint32_t sign = (uint32_t)(h & 0x8000U) << 16;
    const uint32_t magnitude = h & 0x7fffU;

    /* An infinity or a NaN. */
    if (magnitude >= 0x7c00U) return secant_float_of_(sign | 0x7f800000U | magnitude << 13);

    /* A normal number. */
    if (magnitude >= 0x0400U) return secant_float_of_(sign | ((magnitude << 13) + (112U << 23)));

    /* A subnormal number counts in units of 2^-24. */
    return secant_float_of_(sign | secant_bits_of_((float)magnitude / 16777216.0F));
}

/* Returns the nearest f16. */
SECANT_INLINE uint16_t secant_to_f16(float x) {
    const uint32_t sign = secant_bits_of_(x) >> 16 & 0x8000U;
    const uint32_t magnitude = secant_bits_of_(x) & 0x7fffffffU;

    /* A NaN becomes a quiet NaN. */
    if (magnitude > 0x7f800000U) return (uint16_t)(sign | 0x7e00U | (magnitude >> 13 & 0x1ffU));

    /* From 65520 up, the nearest is infinity. */
    if (magnitude >= 0x477ff000U) return (uint16_t)(sign | 0x7c00U);

    /* Below 2^-14 the result is subnormal. Floats near 0.5 are 2^-24 apart, as subnormal halves are, so adding 0.5
     * does the rounding. */
    if (magnitude < 0x38800000U)
        return (uint16_t)(sign | (secant_bits_of_(secant_float_of_(magnitude) + 0.5F) - 0x3f000000U));

    const uint32_t is_odd = magnitude >> 13 & 1U;
    return (uint16_t)(sign | (magnitude - (112U << 23) + 0xfffU + is_odd) >> 13);
}

/* Returns the value of an f8e5m2, exactly. */
SECANT_INLINE float secant_from_f8e5m2(uint8_t byte) {
    return secant_from_f16((uint16_t)(byte << 8));
}

/* Returns the value of an f8e4m3, exactly. */
SECANT_INLINE float secant_from_f8e4m3(uint8_t byte) {
    const uint32_t sign = byte & 0x80U;
    const uint32_t magnitude = byte & 0x7fU;
    if (magnitude == 0x7fU) return secant_float_of_(sign << 24 | 0x7fc00000U);

    /* Read as an f16, whose exponent has a bias of 15 instead of 7, the value comes out 2^8 times too small. */
    return secant_from_f16((uint16_t)(sign << 8 | magnitude << 7)) * 256;
}

/* Returns the nearest number of an 8-bit type, given its fraction bits, its bias and the bits of its largest number. */
SECANT_INLINE uint8_t secant_to_f8_(float x, uint32_t fraction_bits, uint32_t bias, uint32_t largest) {
    const uint32_t sign = secant_bits_of_(x) >> 24 & 0x80U;
    const uint32_t magnitude = secant_bits_of_(x) & 0x7fffffffU;
    const uint32_t dropped_bits = 23 - fraction_bits;
    if (magnitude > 0x7f800000U) return (uint8_t)(sign | 0x7fU);

    /* Floats near `offset` are as far apart as the type's subnormal numbers, so adding it does the rounding. */
    const uint32_t least_normal = (128 - bias) << 23;
    const uint32_t offset = least_normal + (dropped_bits << 23);
    if (magnitude < least_normal)
        return (uint8_t)(sign | (secant_bits_of_(secant_float_of_(magnitude) + secant_float_of_(offset)) - offset));

    const uint32_t is_odd = magnitude >> dropped_bits & 1U;
    const uint32_t below_half = (1U << (dropped_bits - 1)) - 1;
    const uint32_t rounded = (magnitude - ((127 - bias) << 23) + below_half + is_odd) >> dropped_bits;
    return (uint8_t)(sign | (rounded < largest ? rounded : largest));
}

/* Returns the nearest f8e4m3. A magnitude above 448 gives 448, as a GPU's conversion does. */
SECANT_INLINE uint8_t secant_to_f8e4m3(float x) {
    return secant_to_f8_(x, 3, 7, 0x7eU);
}

/* Returns the nearest f8e5m2. A magnitude above 57344 gives 57344, as a GPU's conversion does. */
SECANT_INLINE uint8_t secant_to_f8e5m2(float x) {
    return secant_to_f8_(x, 2, 15, 0x7bU);
}

#endif
