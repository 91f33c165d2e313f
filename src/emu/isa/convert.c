/* An integer result is widened to 64 bits, since its register may be wider than its type. */
#include "emu/isa/convert.h"

#include "emu/isa/compute.h"
#include "emu/isa/integer.h"

#include <math.h>

static uint64_t integer_to_integer(const emu_form *form, uint64_t bits) {
    const emu_type to = form->type[0];
    const emu_type from = form->type[1];
    const uint64_t value = emu_extend(bits, from);
    if (!(form->flags & EMU_SAT)) return emu_extend(value, to);

    const bool is_huge = !emu_is_signed(from) && value > INT64_MAX;
    if (is_huge && to == EMU_U64) return value;
    return emu_saturate(is_huge ? INT64_MAX : (int64_t)value, to);
}

/* For a narrower type, the bits that a double would lose are folded into one that it keeps. */
static double integer_to_real(uint64_t bits, emu_type from, emu_type to) {
    const uint64_t value = emu_extend(bits, from);
    const bool is_negative = emu_is_signed(from) && (int64_t)value < 0;
    if (value == 0) return 0;
    if (to == EMU_F64) return is_negative ? (double)(int64_t)value : (double)value;

    const uint64_t lost_bits = emu_low_bits(64 - 53);
    uint64_t magnitude = is_negative ? 0 - value : value;
    if (magnitude >> 53 && (magnitude & lost_bits)) magnitude = (magnitude & ~lost_bits) | (lost_bits + 1);
    return is_negative ? -(double)magnitude : (double)magnitude;
}

static uint64_t real_to_integer(double whole, emu_type from, emu_type to) {
    const uint64_t top_bit = UINT64_C(1) << (emu_bits(to) - 1);
    if (isnan(whole)) return from == EMU_F64 || emu_bits(to) == 64 ? emu_extend(top_bit, to) : 0;

    if (to == EMU_U64 && whole >= 0x1p63) return whole < 0x1p64 ? (uint64_t)whole : UINT64_MAX;
    return emu_saturate(whole < 0x1p63 ? (int64_t)fmax(whole, -0x1p63) : INT64_MAX, to);
}

/* .ftz applies only to the side that is f32. */
static emu_form for_type(const emu_form *form, emu_type type) {
    emu_form own = *form;
    if (type != EMU_F32) own.flags &= ~(unsigned)EMU_FTZ;
    return own;
}

static uint64_t convert_one(const emu_form *form, uint64_t bits, emu_type to) {
    const emu_type from = form->type[1];
    if (!emu_is_float(from) && !emu_is_float(to)) return integer_to_integer(form, bits);

    const emu_form of_source = for_type(form, from);
    double value = emu_is_float(from) ? emu_source_real(&of_source, bits, from) : integer_to_real(bits, from, to);
    if (form->flags & EMU_TO_INTEGER) value = emu_round_to_integer(value, form->rounding);
    if (!emu_is_float(to)) return real_to_integer(value, from, to);

    const emu_form of_result = for_type(form, to);
    return emu_result_bits(&of_result, value, to);
}

static uint64_t convert(const emu_form *form, const uint64_t *x) {
    return convert_one(form, x[0], form->type[0]);
}

/* The first source goes to the upper half. */
static uint64_t convert_pair(const emu_form *form, const uint64_t *x) {
    const emu_type half = emu_element_type(form->type[0]);
    return convert_one(form, x[0], half) << 16 | convert_one(form, x[1], half);
}

static uint64_t saturate_and_pack(const emu_form *form, const uint64_t *x) {
    const emu_type to = form->type[0];
    uint64_t packed = x[2];
    for (int k = 0; k < 2; k++)
        packed = packed << emu_bits(to) | (emu_saturate((int32_t)x[k], to) & emu_low_bits(emu_bits(to)));
    return packed;
}

static bool complete_conversion(emu_form *form, const emu_instruction *instruction) {
    (void)instruction;
    const bool needs_integer_rounding = emu_is_float(form->type[1]) && !emu_is_float(form->type[0]);
    return !needs_integer_rounding || (form->flags & EMU_TO_INTEGER);
}

#define WHOLE_NUMBERS "u8 s8 " EMU_INTEGER_TYPES
#define NUMBERS WHOLE_NUMBERS EMU_FLOAT_TYPES "f16 bf16 "
#define CLAMPS "sat satfinite relu "

const emu_opcode emu_conversion_opcodes[] = {
    {"cvt", "ds", 2, WHOLE_NUMBERS, .compute = convert, .flow = EMU_BYTEWISE},
    {"cvt", "ds", 2, NUMBERS EMU_ROUNDINGS CLAMPS "rni rzi rmi rpi ftz ", .compute = convert,
     .complete = complete_conversion},
    {"cvt rna tf32 f32", "ds", 2, "satfinite ", .compute = convert},
    {"cvt f16x2 f32", "dss", 2, "rn rz satfinite relu ", .compute = convert_pair, .flow = EMU_PACKS},
    {"cvt bf16x2 f32", "dss", 2, "rn rz satfinite relu ", .compute = convert_pair, .flow = EMU_PACKS},
    {"cvt pack sat", "dss", 2, "u16 s16 s32 ", .compute = saturate_and_pack},
    {"cvt pack sat", "dsss", 3, "u8 s8 u4 s4 s32 b32 ", .compute = saturate_and_pack},
    {0},
};
