/* The types of PTX, and the numbers that their bits stand for. */
#ifndef SEC_EMU_PTX_TYPES_H
#define SEC_EMU_PTX_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    EMU_NO_TYPE,
    EMU_PRED,
    EMU_B8,
    EMU_B16,
    EMU_B32,
    EMU_B64,
    EMU_U4,
    EMU_U8,
    EMU_U16,
    EMU_U32,
    EMU_U64,
    EMU_S4,
    EMU_S8,
    EMU_S16,
    EMU_S32,
    EMU_S64,
    EMU_F16,
    EMU_F16X2,
    EMU_BF16,
    EMU_BF16X2,
    EMU_TF32,
    EMU_F32,
    EMU_F64,
    EMU_TYPES
} emu_type;

typedef struct {
    const char *name;
    int bits;
    emu_type half; /* of a packed pair: the type of each number */

    /* Of a floating-point type that is not a pair. */
    int precision; /* in bits, with the leading one */
    int least_exponent;
    double largest;
} emu_type_info;

extern const emu_type_info emu_types[EMU_TYPES];

typedef enum {
    EMU_TO_NEAREST, /* with ties to even */
    EMU_TO_ZERO,
    EMU_DOWN,
    EMU_UP,
    EMU_TIES_AWAY
} emu_rounding;

/* Returns the type with a name such as "f32", or EMU_NO_TYPE. */
emu_type emu_type_named(const char *name, size_t length);

static inline int emu_bits(emu_type type) {
    return emu_types[type].bits;
}

static inline int emu_bytes(emu_type type) {
    return (emu_bits(type) + 7) / 8;
}

static inline bool emu_is_signed(emu_type type) {
    return type >= EMU_S4 && type <= EMU_S64;
}

static inline bool emu_is_float(emu_type type) {
    return type >= EMU_F16;
}

/* Returns the type of each number in a packed pair. Any other type is returned as it is. */
static inline emu_type emu_element_type(emu_type type) {
    return emu_types[type].half ? emu_types[type].half : type;
}

/* Returns a number whose lowest `count` bits are set. */
static inline uint64_t emu_low_bits(int count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* Widens a value to 64 bits, with its sign if its type has one. A register holds rubbish above the bits of its value,
 * so whatever reads it does this. */
static inline uint64_t emu_extend(uint64_t bits, emu_type type) {
    const int unused = 64 - emu_bits(type);
    if (emu_is_signed(type)) return (uint64_t)((int64_t)(bits << unused) >> unused);
    return bits << unused >> unused;
}

static inline float emu_f32(uint64_t bits) {
    const uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

static inline double emu_f64(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Returns the bits of a result. A GPU gives every NaN of f32 the same ones. */
static inline uint64_t emu_f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value == value ? bits : 0x7fffffffU;
}

static inline uint64_t emu_f64_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Returns the value of a float that is not a pair, exactly. A tf32 loses its 13 lowest bits. */
double emu_real(uint64_t bits, emu_type type);

/* Rounds a number to a float that is not a pair, and returns the bits. */
uint64_t emu_real_bits(double value, emu_type type, emu_rounding rounding);

/* Rounds a number to an integer. */
double emu_round_to_integer(double value, emu_rounding rounding);

/* Returns the distance from |value| to the next larger number of a float type. */
double emu_ulp(double value, emu_type type);

/* Returns a zero of the same sign for a value that is subnormal in a float type, and any other as it is. */
double emu_flush(double value, emu_type type);

#endif
