/* Conversions for 16-bit storage, rounding to nearest even, for hosts whose compiler has no such types. */
#ifndef SECANT_HALF_H
#define SECANT_HALF_H

#include <secant/kernel.h>

SECANT_INLINE uint32_t secant_bits_of_(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

SECANT_INLINE float secant_float_of_(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

SECANT_INLINE float secant_from_bf16(uint16_t h) { return secant_float_of_((uint32_t)h << 16); }

SECANT_INLINE uint16_t secant_to_bf16(float x) {
    uint32_t bits = secant_bits_of_(x);
    if ((bits & 0x7fffffffU) > 0x7f800000U) return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

SECANT_INLINE float secant_from_f16(uint16_t h) {
    uint32_t sign = (uint32_t)(h & 0x8000U) << 16, rest = h & 0x7fffU;
    if (rest >= 0x7c00U) return secant_float_of_(sign | 0x7f800000U | rest << 13);
    if (rest >= 0x0400U) return secant_float_of_(sign | ((rest << 13) + (112U << 23)));
    return secant_float_of_(sign | secant_bits_of_((float)rest / 16777216.0F));
}

SECANT_INLINE uint16_t secant_to_f16(float x) {
    uint32_t sign = secant_bits_of_(x) >> 16 & 0x8000U, rest = secant_bits_of_(x) & 0x7fffffffU;
    if (rest > 0x7f800000U) return (uint16_t)(sign | 0x7e00U | (rest >> 13 & 0x1ffU));
    if (rest >= 0x477ff000U) return (uint16_t)(sign | 0x7c00U);
    /* Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding. */
    if (rest < 0x38800000U) return (uint16_t)(sign | (secant_bits_of_(secant_float_of_(rest) + 0.5F) - 0x3f000000U));
    return (uint16_t)(sign | (rest - (112U << 23) + 0xfffU + (rest >> 13 & 1U)) >> 13);
}

#endif
