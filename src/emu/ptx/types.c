#include "emu/ptx/types.h"

#include "core/status.h"

#include <float.h>
#include <math.h>
#include <secant/half.h>

enum { NAN_OF_16_BITS = 0x7fff, UNUSED_BITS_OF_TF32 = 0x1fff };

const emu_type_info emu_types[EMU_TYPES] = {
    [EMU_NO_TYPE] = {.name = "", .bits = 64},
    [EMU_PRED] = {.name = "pred", .bits = 1},
    [EMU_B8] = {.name = "b8", .bits = 8},
    [EMU_B16] = {.name = "b16", .bits = 16},
    [EMU_B32] = {.name = "b32", .bits = 32},
    [EMU_B64] = {.name = "b64", .bits = 64},
    [EMU_U4] = {.name = "u4", .bits = 4},
    [EMU_U8] = {.name = "u8", .bits = 8},
    [EMU_U16] = {.name = "u16", .bits = 16},
    [EMU_U32] = {.name = "u32", .bits = 32},
    [EMU_U64] = {.name = "u64", .bits = 64},
    [EMU_S4] = {.name = "s4", .bits = 4},
    [EMU_S8] = {.name = "s8", .bits = 8},
    [EMU_S16] = {.name = "s16", .bits = 16},
    [EMU_S32] = {.name = "s32", .bits = 32},
    [EMU_S64] = {.name = "s64", .bits = 64},
    [EMU_F16] = {.name = "f16", .bits = 16, .precision = 11, .least_exponent = -14, .largest = 65504},
    [EMU_F16X2] = {.name = "f16x2", .bits = 32, .half = EMU_F16},
    [EMU_BF16] = {.name = "bf16", .bits = 16, .precision = 8, .least_exponent = -126, .largest = 0x1.fep127},
    [EMU_BF16X2] = {.name = "bf16x2", .bits = 32, .half = EMU_BF16},
    [EMU_TF32] = {.name = "tf32", .bits = 32, .precision = 11, .least_exponent = -126, .largest = 0x1.ffcp127},
    [EMU_F32] = {.name = "f32", .bits = 32, .precision = 24, .least_exponent = -126, .largest = FLT_MAX},
    [EMU_F64] = {.name = "f64", .bits = 64, .precision = 53, .least_exponent = -1022, .largest = DBL_MAX},
};

emu_type emu_type_named(const char *name, size_t length) {
    for (emu_type type = EMU_PRED; type < EMU_TYPES; type++)
        if (strlen(emu_types[type].name) == length && memcmp(emu_types[type].name, name, length) == 0) return type;
    return EMU_NO_TYPE;
}

double emu_real(uint64_t bits, emu_type type) {
    switch (type) {
    case EMU_F16: return secant_from_f16((uint16_t)bits);
    case EMU_BF16: return secant_from_bf16((uint16_t)bits);
    case EMU_TF32: return emu_f32(bits & ~(uint64_t)UNUSED_BITS_OF_TF32);
    case EMU_F32: return emu_f32(bits);
    default: return emu_f64(bits);
    }
}

/* The exponent must be that of a normal double. */
static double power_of_two(int exponent) {
    return emu_f64((uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1));
}

double emu_ulp(double value, emu_type type) {
    const emu_type_info *info = &emu_types[type];
    const int exponent = (int)(emu_f64_bits(fabs(value)) >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1);
    const int of_last_bit = SEC_MAX(exponent, info->least_exponent) - (info->precision - 1);
    return power_of_two(SEC_MAX(of_last_bit, DBL_MIN_EXP - 1));
}

double emu_flush(double value, emu_type type) {
    return fabs(value) < power_of_two(emu_types[type].least_exponent) ? copysign(0, value) : value;
}

double emu_round_to_integer(double value, emu_rounding rounding) {
    switch (rounding) {
    case EMU_TO_ZERO: return trunc(value);
    case EMU_DOWN: return copysign(floor(value), value); /* an inlined floor gives -0 when the host rounds down */
    case EMU_UP: return ceil(value);
    case EMU_TIES_AWAY: return round(value);
    default: return rint(value);
    }
}

static bool overflows_to_infinity(double value, emu_rounding rounding) {
    if (rounding == EMU_DOWN) return value < 0;
    if (rounding == EMU_UP) return value > 0;
    return rounding != EMU_TO_ZERO;
}

static double round_to_type(double value, emu_type type, emu_rounding rounding) {
    if (!isfinite(value)) return value;

    const double ulp = emu_ulp(value, type);
    const double rounded = emu_round_to_integer(value / ulp, rounding) * ulp;
    if (fabs(rounded) <= emu_types[type].largest) return rounded;
    return copysign(overflows_to_infinity(value, rounding) ? INFINITY : emu_types[type].largest, value);
}

uint64_t emu_real_bits(double value, emu_type type, emu_rounding rounding) {
    if (type == EMU_F64) return emu_f64_bits(value);
    if (type == EMU_F32 && rounding == EMU_TO_NEAREST) return emu_f32_bits((float)value);

    const float rounded = (float)round_to_type(value, type, rounding);
    if (emu_bits(type) == 32) return emu_f32_bits(rounded);
    if (isnan(rounded)) return NAN_OF_16_BITS;
    return type == EMU_F16 ? secant_to_f16(rounded) : secant_to_bf16(rounded);
}
