#include "emu/isa/compare.h"

#include "emu/isa/compute.h"
#include "emu/isa/integer.h"

#include <math.h>

/* The classes of numbers, of which `testp` asks for a set. */
enum { ZERO = 1, SUBNORMAL = 2, NORMAL = 4, INFINITE = 8, NOT_A_NUMBER = 16 };

static emu_relation relation_of_reals(double a, double b) {
    if (a < b) return EMU_LESS;
    if (a > b) return EMU_GREATER;
    return a == b ? EMU_EQUAL : EMU_UNORDERED;
}

static emu_relation relation_of(const emu_form *form, emu_type type, uint64_t a, uint64_t b) {
    if (emu_is_float(type)) return relation_of_reals(emu_source_real(form, a, type), emu_source_real(form, b, type));

    a = emu_extend(a, type);
    b = emu_extend(b, type);
    if (a == b) return EMU_EQUAL;

    const bool is_less = emu_is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
    return is_less ? EMU_LESS : EMU_GREATER;
}

/* Compares the numbers of a type, or one half of each pair. */
static bool compare(const emu_form *form, emu_type type, const uint64_t *x, int half) {
    return form->comparison & relation_of(form, emu_element_type(type), x[0] >> 16 * half, x[1] >> 16 * half);
}

static uint64_t with_predicate(const emu_form *form, bool truth, uint64_t predicate) {
    return form->operation ? emu_combine(form->operation, EMU_PRED, truth, predicate) & 1 : truth;
}

/* The second predicate is the opposite of the first, or for a pair the comparison of the upper halves. */
static uint64_t set_predicates(const emu_form *form, const uint64_t *x) {
    const emu_type type = form->type[0];
    const bool first = compare(form, type, x, 0);
    const bool second = emu_types[type].half ? compare(form, type, x, 1) : !first;
    return with_predicate(form, first, x[2]) | with_predicate(form, second, x[2]) << 1;
}

static uint64_t set_number(const emu_form *form, const uint64_t *x) {
    const emu_type to = emu_element_type(form->type[0]);
    const emu_type from = form->type[1];
    const int halves = emu_types[from].half ? 2 : 1;
    const uint64_t truth = emu_is_float(to) ? emu_real_bits(1, to, EMU_TO_NEAREST) : emu_low_bits(32 / halves);

    uint64_t result = 0;
    for (int half = 0; half < halves; half++)
        if (with_predicate(form, compare(form, from, x, half), x[2])) result |= truth << 16 * half;
    return result;
}

static uint64_t select_by_predicate(const emu_form *form, const uint64_t *x) {
    (void)form;
    return x[2] & 1 ? x[0] : x[1];
}

static uint64_t select_by_sign(const emu_form *form, const uint64_t *x) {
    return relation_of(form, form->type[1], x[2], 0) & (EMU_EQUAL | EMU_GREATER) ? x[0] : x[1];
}

static int class_of(double value, emu_type type) {
    if (isnan(value)) return NOT_A_NUMBER;
    if (isinf(value)) return INFINITE;
    if (value == 0) return ZERO;
    return emu_flush(value, type) == 0 ? SUBNORMAL : NORMAL;
}

static uint64_t test_class(const emu_form *form, const uint64_t *x) {
    return (form->opcode->variant & class_of(emu_real(x[0], form->type[0]), form->type[0])) != 0;
}

#define COMPARED                                                                                                       \
    EMU_WORD_TYPES EMU_HALF_TYPES "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz "

/* PTX counts zero among the normal numbers. */
const emu_opcode emu_comparison_opcodes[] = {
    {"setp", "pss?s", 1, COMPARED, .compute = set_predicates},
    {"set", "dss?s", 2, COMPARED, .compute = set_number},
    {"selp", "dsss", 1, EMU_WORD_TYPES, .compute = select_by_predicate, .flow = EMU_MOVES},
    {"slct", "dsss", 2, EMU_WORD_TYPES "ftz ", .compute = select_by_sign, .flow = EMU_MOVES},
    {"testp finite", "ds", 1, EMU_FLOAT_TYPES, .compute = test_class, .variant = ZERO | SUBNORMAL | NORMAL},
    {"testp infinite", "ds", 1, EMU_FLOAT_TYPES, .compute = test_class, .variant = INFINITE},
    {"testp number", "ds", 1, EMU_FLOAT_TYPES, .compute = test_class, .variant = ~NOT_A_NUMBER},
    {"testp notanumber", "ds", 1, EMU_FLOAT_TYPES, .compute = test_class, .variant = NOT_A_NUMBER},
    {"testp normal", "ds", 1, EMU_FLOAT_TYPES, .compute = test_class, .variant = ZERO | NORMAL},
    {"testp subnormal", "ds", 1, EMU_FLOAT_TYPES, .compute = test_class, .variant = SUBNORMAL},
    {0},
};
