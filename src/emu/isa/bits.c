#include "emu/isa/bits.h"

#include "emu/isa/integer.h"

enum { LEFT, RIGHT };

/* The modes of `prmt`. */
enum { BY_SELECTOR, FORWARD, BACKWARD, REPLICATE_BYTE, CLAMP_LEFT, CLAMP_RIGHT, REPLICATE_HALF };

static const uint64_t NOT_FOUND = UINT32_MAX;

static int width_of(const emu_form *form) {
    return emu_bits(form->type[0]);
}

static uint64_t unsigned_source(const emu_form *form, uint64_t bits) {
    return bits & emu_low_bits(width_of(form));
}

static uint64_t logic(const emu_form *form, const uint64_t *x) {
    return emu_combine((emu_operation)form->opcode->variant, form->type[0], x[0], x[1]);
}

static uint64_t invert(const emu_form *form, const uint64_t *x) {
    (void)form;
    return ~x[0];
}

static uint64_t is_zero(const emu_form *form, const uint64_t *x) {
    return unsigned_source(form, x[0]) == 0;
}

/* Bit 4a + 2b + c of the table is the result for the bits a, b and c. */
static uint64_t look_up(const emu_form *form, const uint64_t *x) {
    (void)form;
    uint64_t result = 0;
    for (int entry = 0; entry < 8; entry++) {
        const uint64_t a = entry & 4 ? x[0] : ~x[0];
        const uint64_t b = entry & 2 ? x[1] : ~x[1];
        const uint64_t c = entry & 1 ? x[2] : ~x[2];
        if (x[3] >> entry & 1) result |= a & b & c;
    }
    return result;
}

static uint64_t shift_left(const emu_form *form, const uint64_t *x) {
    const uint32_t amount = (uint32_t)x[1];
    return amount < (uint32_t)width_of(form) ? x[0] << amount : 0;
}

static uint64_t shift_right(const emu_form *form, const uint64_t *x) {
    const uint64_t value = emu_extend(x[0], form->type[0]);
    const uint32_t amount = (uint32_t)x[1];
    if (emu_is_signed(form->type[0])) return (uint64_t)((int64_t)value >> SEC_MIN(amount, 63));
    return amount < 64 ? value >> amount : 0;
}

/* Returns a count of bits, as .wrap or .clamp takes it. */
static int count_in_mode(const emu_form *form, uint64_t count) {
    return (int)(form->flags & EMU_WRAP ? count % 32 : SEC_MIN((uint32_t)count, 32));
}

static uint64_t funnel_shift(const emu_form *form, const uint64_t *x) {
    const uint64_t both = x[1] << 32 | (uint32_t)x[0];
    const int amount = count_in_mode(form, x[2]);
    return form->opcode->variant == LEFT ? both << amount >> 32 : both >> amount;
}

static uint64_t count_ones(const emu_form *form, const uint64_t *x) {
    return (uint64_t)__builtin_popcountll(unsigned_source(form, x[0]));
}

static int bit_length(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

static uint64_t count_leading_zeros(const emu_form *form, const uint64_t *x) {
    return (uint64_t)(width_of(form) - bit_length(unsigned_source(form, x[0])));
}

static uint64_t find_top_bit(const emu_form *form, const uint64_t *x) {
    const uint64_t value = emu_extend(x[0], form->type[0]);
    const bool is_negative = emu_is_signed(form->type[0]) && (int64_t)value < 0;
    const int length = bit_length(is_negative ? ~value : value);
    if (length == 0) return NOT_FOUND;
    return (uint64_t)(form->flags & EMU_SHIFT_AMOUNT ? width_of(form) - length : length - 1);
}

static uint64_t find_nth_set_bit(const emu_form *form, const uint64_t *x) {
    (void)form;
    const int64_t offset = (int32_t)x[2];
    const int64_t base = (uint32_t)x[1];
    if (offset == 0) return base < 32 && (x[0] >> base & 1) ? (uint64_t)base : NOT_FOUND;

    const int step = offset > 0 ? 1 : -1;
    int64_t left = offset * step;
    for (int64_t position = base; position >= 0 && position < 32; position += step) {
        left -= (int64_t)(x[0] >> position & 1);
        if (left == 0) return (uint64_t)position;
    }
    return NOT_FOUND;
}

static uint64_t reverse(const emu_form *form, const uint64_t *x) {
    uint64_t result = 0;
    for (int bit = 0; bit < width_of(form); bit++) result = result << 1 | (x[0] >> bit & 1);
    return result;
}

/* Keeps the lowest bits of a value, and fills the others with the highest of those if the type is signed. */
static uint64_t extend_field(uint64_t value, int length, emu_type type) {
    if (length == 0) return 0;

    const uint64_t field = emu_low_bits(length);
    const bool is_negative = emu_is_signed(type) && (value >> (SEC_MIN(length, 64) - 1) & 1);
    return is_negative ? value | ~field : value & field;
}

static uint64_t extract_field(const emu_form *form, const uint64_t *x) {
    const uint64_t from_position[] = {x[0], (uint8_t)x[1]};
    return extend_field(shift_right(form, from_position), (uint8_t)x[2], form->type[0]);
}

static uint64_t insert_field(const emu_form *form, const uint64_t *x) {
    const int position = (uint8_t)x[2];
    if (position >= width_of(form)) return x[1];

    const uint64_t field = emu_low_bits((uint8_t)x[3]) << position;
    return (x[1] & ~field) | (x[0] << position & field);
}

static uint64_t extend(const emu_form *form, const uint64_t *x) {
    return extend_field(x[0], count_in_mode(form, x[1]), form->type[0]);
}

static uint64_t make_mask(const emu_form *form, const uint64_t *x) {
    return emu_low_bits(count_in_mode(form, x[1])) << count_in_mode(form, x[0]);
}

/* Returns which of the eight source bytes goes to a byte of the result. A selector may add 8, for its sign. */
static unsigned source_byte(int mode, uint64_t selector, unsigned byte) {
    const unsigned start = selector % 4;
    switch (mode) {
    case FORWARD: return start + byte;
    case BACKWARD: return (start - byte) % 8;
    case REPLICATE_BYTE: return start;
    case CLAMP_LEFT: return SEC_MAX(start, byte);
    case CLAMP_RIGHT: return SEC_MIN(start, byte);
    case REPLICATE_HALF: return 2 * (start % 2) + byte % 2;
    default: return (selector >> 4 * byte) % 16;
    }
}

static uint64_t permute(const emu_form *form, const uint64_t *x) {
    const uint64_t both = x[1] << 32 | (uint32_t)x[0];
    uint64_t result = 0;
    for (unsigned byte = 0; byte < 4; byte++) {
        const unsigned source = source_byte(form->opcode->variant, x[2], byte);
        uint8_t picked = (uint8_t)(both >> 8 * (source % 8));
        if (source >= 8) picked = picked >> 7 ? UINT8_MAX : 0;
        result |= (uint64_t)picked << 8 * byte;
    }
    return result;
}

const emu_opcode emu_bit_opcodes[] = {
    {"and", "dss", 1, EMU_BIT_TYPES "pred ", .compute = logic, .flow = EMU_BYTEWISE, .variant = EMU_AND},
    {"or", "dss", 1, EMU_BIT_TYPES "pred ", .compute = logic, .flow = EMU_BYTEWISE, .variant = EMU_OR},
    {"xor", "dss", 1, EMU_BIT_TYPES "pred ", .compute = logic, .flow = EMU_BYTEWISE, .variant = EMU_XOR},
    {"not", "ds", 1, EMU_BIT_TYPES "pred ", .compute = invert, .flow = EMU_BYTEWISE},
    {"cnot", "ds", 1, EMU_BIT_TYPES, .compute = is_zero},
    {"lop3 b32", "dssss", 1, "", .compute = look_up, .flow = EMU_BYTEWISE},

    {"shl", "dss", 1, EMU_BIT_TYPES, .compute = shift_left, .flow = EMU_SHIFTS},
    {"shr", "dss", 1, EMU_BIT_TYPES EMU_INTEGER_TYPES, .compute = shift_right, .flow = EMU_SHIFTS},
    {"shf l b32", "dsss", 1, "wrap clamp ", .compute = funnel_shift, .flow = EMU_SHIFTS, .variant = LEFT},
    {"shf r b32", "dsss", 1, "wrap clamp ", .compute = funnel_shift, .flow = EMU_SHIFTS, .variant = RIGHT},

    {"popc", "ds", 1, "b32 b64 ", .compute = count_ones},
    {"clz", "ds", 1, "b32 b64 ", .compute = count_leading_zeros},
    {"bfind", "ds", 1, "u32 u64 s32 s64 shiftamt ", .compute = find_top_bit},
    {"fns b32", "dsss", 1, "", .compute = find_nth_set_bit},
    {"brev", "ds", 1, "b32 b64 ", .compute = reverse},
    {"bfe", "dsss", 1, "u32 u64 s32 s64 ", .compute = extract_field},
    {"bfi", "dssss", 1, "b32 b64 ", .compute = insert_field},
    {"szext", "dss", 1, "u32 s32 wrap clamp ", .compute = extend},
    {"bmsk b32", "dss", 1, "wrap clamp ", .compute = make_mask},

    {"prmt b32", "dsss", 1, "", .compute = permute, .flow = EMU_MOVES, .variant = BY_SELECTOR},
    {"prmt b32 f4e", "dsss", 1, "", .compute = permute, .flow = EMU_MOVES, .variant = FORWARD},
    {"prmt b32 b4e", "dsss", 1, "", .compute = permute, .flow = EMU_MOVES, .variant = BACKWARD},
    {"prmt b32 rc8", "dsss", 1, "", .compute = permute, .flow = EMU_MOVES, .variant = REPLICATE_BYTE},
    {"prmt b32 ecl", "dsss", 1, "", .compute = permute, .flow = EMU_MOVES, .variant = CLAMP_LEFT},
    {"prmt b32 ecr", "dsss", 1, "", .compute = permute, .flow = EMU_MOVES, .variant = CLAMP_RIGHT},
    {"prmt b32 rc16", "dsss", 1, "", .compute = permute, .flow = EMU_MOVES, .variant = REPLICATE_HALF},
    {0},
};
