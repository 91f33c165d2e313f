#include "emu/isa/integer.h"

#include "emu/isa/compute.h"
#include "emu/machine/undefined.h"

/* The part of a product that an instruction keeps. */
enum { LOW, HIGH, WIDE };

/* What an instruction with a carry does. */
enum { ADDS, SUBTRACTS, ADDS_TO_LOW, ADDS_TO_HIGH, TAKES_CARRY = 4 };

__extension__ typedef unsigned __int128 wide_unsigned;
__extension__ typedef __int128 wide_signed;

static bool is_less(emu_type type, uint64_t a, uint64_t b) {
    if (emu_is_signed(type)) return (int64_t)emu_extend(a, type) < (int64_t)emu_extend(b, type);
    return emu_extend(a, type) < emu_extend(b, type);
}

uint64_t emu_combine(emu_operation operation, emu_type type, uint64_t a, uint64_t b) {
    switch (operation) {
    case EMU_AND: return a & b;
    case EMU_OR: return a | b;
    case EMU_XOR: return a ^ b;
    case EMU_ADD: return a + b;
    case EMU_MIN: return is_less(type, a, b) ? a : b;
    case EMU_MAX: return is_less(type, a, b) ? b : a;
    case EMU_INCREMENT: return is_less(type, a, b) ? a + 1 : 0;
    case EMU_DECREMENT: return emu_extend(a, type) == 0 || is_less(type, b, a) ? b : a - 1;
    default: return b;
    }
}

uint64_t emu_saturate(int64_t value, emu_type type) {
    const uint64_t most = emu_low_bits(emu_bits(type) - emu_is_signed(type));
    const int64_t least = emu_is_signed(type) ? -(int64_t)most - 1 : 0;
    if (value < least) return (uint64_t)least;
    return value > 0 && (uint64_t)value > most ? most : (uint64_t)value;
}

static uint64_t sum_of(const emu_form *form, uint64_t a, uint64_t b) {
    if (!(form->flags & EMU_SAT)) return a + b;
    return emu_saturate((int64_t)(int32_t)a + (int32_t)b, EMU_S32);
}

static uint64_t add(const emu_form *form, const uint64_t *x) {
    return sum_of(form, x[0], x[1]);
}

static uint64_t subtract(const emu_form *form, const uint64_t *x) {
    if (!(form->flags & EMU_SAT)) return x[0] - x[1];
    return emu_saturate((int64_t)(int32_t)x[0] - (int32_t)x[1], EMU_S32);
}

static uint64_t product_of(emu_type type, int part, uint64_t a, uint64_t b) {
    a = emu_extend(a, type);
    b = emu_extend(b, type);
    if (part != HIGH) return a * b;
    if (emu_is_signed(type)) return (uint64_t)((wide_signed)(int64_t)a * (int64_t)b >> emu_bits(type));
    return (uint64_t)((wide_unsigned)a * b >> emu_bits(type));
}

/* A `mul` has no third source, which then reads as 0. */
static uint64_t multiply_add(const emu_form *form, const uint64_t *x) {
    return sum_of(form, product_of(form->type[0], form->opcode->variant, x[0], x[1]), x[2]);
}

static uint64_t low_24_bits(uint64_t value, emu_type type) {
    return emu_is_signed(type) ? (uint64_t)((int64_t)(value << 40) >> 40) : value & emu_low_bits(24);
}

static uint64_t multiply_add_24(const emu_form *form, const uint64_t *x) {
    const uint64_t product = low_24_bits(x[0], form->type[0]) * low_24_bits(x[1], form->type[0]);
    return sum_of(form, form->opcode->variant == HIGH ? product >> 16 : product, x[2]);
}

static uint64_t sum_of_difference(const emu_form *form, const uint64_t *x) {
    return x[2] + (is_less(form->type[0], x[0], x[1]) ? x[1] - x[0] : x[0] - x[1]);
}

/* What a division by zero gives is left to the machine. */
static uint64_t divide(const emu_form *form, const uint64_t *x) {
    const emu_type type = form->type[0];
    const uint64_t a = emu_extend(x[0], type);
    const uint64_t b = emu_extend(x[1], type);
    if (b == 0) return UINT64_MAX;
    if ((a | b) <= UINT32_MAX) return (uint32_t)a / (uint32_t)b;
    if (!emu_is_signed(type)) return a / b;
    return b == UINT64_MAX ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t remainder_of(const emu_form *form, const uint64_t *x) {
    return emu_extend(x[1], form->type[0]) == 0 ? UINT64_MAX : x[0] - divide(form, x) * x[1];
}

static uint64_t absolute(const emu_form *form, const uint64_t *x) {
    return is_less(form->type[0], x[0], 0) ? 0 - x[0] : x[0];
}

static uint64_t negate(const emu_form *form, const uint64_t *x) {
    (void)form;
    return 0 - x[0];
}

static uint64_t extreme(const emu_form *form, const uint64_t *x) {
    return emu_combine((emu_operation)form->opcode->variant, form->type[0], x[0], x[1]);
}

/* Returns field number `index` of a register whose fields have so many bits, and the sign of a type. */
static uint64_t field_of(uint64_t word, int index, int bits, emu_type type) {
    const int64_t at_top = (int64_t)(word >> (index * bits) << (64 - bits));
    return emu_is_signed(type) ? (uint64_t)(at_top >> (64 - bits)) : (uint64_t)at_top >> (64 - bits);
}

static uint64_t dot_of_four(const emu_form *form, const uint64_t *x) {
    uint64_t sum = x[2];
    for (int k = 0; k < 4; k++) sum += field_of(x[0], k, 8, form->type[0]) * field_of(x[1], k, 8, form->type[1]);
    return sum;
}

static uint64_t dot_of_two(const emu_form *form, const uint64_t *x) {
    const int first_byte = form->opcode->variant == HIGH ? 2 : 0;
    uint64_t sum = x[2];
    for (int k = 0; k < 2; k++)
        sum += field_of(x[0], k, 16, form->type[0]) * field_of(x[1], first_byte + k, 8, form->type[1]);
    return sum;
}

/* Returns a sum or a difference with its carry or its borrow above the bits of its type. */
static wide_unsigned with_carry(const emu_form *form, const uint64_t *x, uint64_t carry) {
    const emu_type type = form->type[0];
    const uint64_t own_bits = emu_low_bits(emu_bits(type));
    const int action = form->opcode->variant & ~TAKES_CARRY;
    if (action == ADDS) return (wide_unsigned)(x[0] & own_bits) + (x[1] & own_bits) + carry;
    if (action == SUBTRACTS) return (wide_unsigned)(x[0] & own_bits) - (x[1] & own_bits) - carry;

    const uint64_t product = product_of(type, action == ADDS_TO_HIGH ? HIGH : LOW, x[0], x[1]);
    return (wide_unsigned)(product & own_bits) + (x[2] & own_bits) + carry;
}

static void run_with_carry(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_form *form = instruction->form;
    uint64_t *carry = warp->registers[EMU_CARRY_ROW];
    emu_row result = {0};
    emu_row origins = {0};

    EMU_EACH_LANE (lane, lanes) {
        uint64_t x[3];
        for (int k = 0; k < 3; k++) {
            x[k] = emu_read(warp, &instruction->value[k + 1])[lane];
            const uint8_t origin = emu_any_origin(emu_read_origins(warp, &instruction->value[k + 1])[lane]);
            if (origin) origins[lane] = emu_spread_origin(origin, 8);
        }

        const wide_unsigned sum = with_carry(form, x, form->opcode->variant & TAKES_CARRY ? carry[lane] & 1 : 0);
        result[lane] = (uint64_t)sum;
        if (form->flags & EMU_SETS_CARRY) carry[lane] = (uint64_t)(sum >> emu_bits(form->type[0]));
    }
    emu_write_result(warp, &instruction->value[0], result, origins, lanes);
}

#define CARRYING_TYPES "u32 s32 u64 s64 "

const emu_opcode emu_integer_opcodes[] = {
    {"add", "dss", 1, EMU_INTEGER_TYPES, .compute = add},
    {"add sat s32", "dss", 1, "", .compute = add},
    {"sub", "dss", 1, EMU_INTEGER_TYPES, .compute = subtract},
    {"sub sat s32", "dss", 1, "", .compute = subtract},
    {"mul lo", "dss", 1, EMU_INTEGER_TYPES, .compute = multiply_add, .variant = LOW},
    {"mul hi", "dss", 1, EMU_INTEGER_TYPES, .compute = multiply_add, .variant = HIGH},
    {"mul wide", "dss", 1, "u16 s16 u32 s32 ", .compute = multiply_add, .variant = WIDE},
    {"mad lo", "dsss", 1, EMU_INTEGER_TYPES, .compute = multiply_add, .variant = LOW},
    {"mad hi", "dsss", 1, EMU_INTEGER_TYPES "sat ", .compute = multiply_add, .variant = HIGH},
    {"mad wide", "dsss", 1, "u16 s16 u32 s32 ", .compute = multiply_add, .variant = WIDE},
    {"mul24 lo", "dss", 1, "u32 s32 ", .compute = multiply_add_24, .variant = LOW},
    {"mul24 hi", "dss", 1, "u32 s32 ", .compute = multiply_add_24, .variant = HIGH},
    {"mad24 lo", "dsss", 1, "u32 s32 ", .compute = multiply_add_24, .variant = LOW},
    {"mad24 hi", "dsss", 1, "u32 s32 sat ", .compute = multiply_add_24, .variant = HIGH},
    {"sad", "dsss", 1, EMU_INTEGER_TYPES, .compute = sum_of_difference},
    {"div", "dss", 1, EMU_INTEGER_TYPES, .compute = divide},
    {"rem", "dss", 1, EMU_INTEGER_TYPES, .compute = remainder_of},
    {"abs", "ds", 1, "s16 s32 s64 ", .compute = absolute},
    {"neg", "ds", 1, "s16 s32 s64 ", .compute = negate},
    {"min", "dss", 1, EMU_INTEGER_TYPES, .compute = extreme, .variant = EMU_MIN},
    {"max", "dss", 1, EMU_INTEGER_TYPES, .compute = extreme, .variant = EMU_MAX},
    {"dp4a", "dsss", 2, "u32 s32 ", .compute = dot_of_four},
    {"dp2a lo", "dsss", 2, "u32 s32 ", .compute = dot_of_two, .variant = LOW},
    {"dp2a hi", "dsss", 2, "u32 s32 ", .compute = dot_of_two, .variant = HIGH},

    {"add cc", "dss", 1, CARRYING_TYPES, .run = run_with_carry, .variant = ADDS},
    {"sub cc", "dss", 1, CARRYING_TYPES, .run = run_with_carry, .variant = SUBTRACTS},
    {"mad lo cc", "dsss", 1, CARRYING_TYPES, .run = run_with_carry, .variant = ADDS_TO_LOW},
    {"mad hi cc", "dsss", 1, CARRYING_TYPES, .run = run_with_carry, .variant = ADDS_TO_HIGH},
    {"addc", "dss", 1, CARRYING_TYPES "cc ", .run = run_with_carry, .variant = ADDS | TAKES_CARRY},
    {"subc", "dss", 1, CARRYING_TYPES "cc ", .run = run_with_carry, .variant = SUBTRACTS | TAKES_CARRY},
    {"madc lo", "dsss", 1, CARRYING_TYPES "cc ", .run = run_with_carry, .variant = ADDS_TO_LOW | TAKES_CARRY},
    {"madc hi", "dsss", 1, CARRYING_TYPES "cc ", .run = run_with_carry, .variant = ADDS_TO_HIGH | TAKES_CARRY},
    {0},
};
