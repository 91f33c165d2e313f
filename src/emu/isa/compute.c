#include "emu/isa/compute.h"

#include "core/simd.h"
#include "emu/machine/fault.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"

#include <fenv.h>
#include <math.h>

enum { MOST_SOURCES = EMU_LEAST_VALUES - 1, MOST_REAL_SOURCES = 3 };

double emu_source_real(const emu_form *form, uint64_t bits, emu_type type) {
    const double value = emu_real(bits, type);
    return form->flags & EMU_FTZ ? emu_flush(value, type) : value;
}

uint64_t emu_result_bits(const emu_form *form, double value, emu_type type) {
    const double largest = emu_types[type].largest;
    if (form->flags & EMU_SAT) value = value > 0 ? fmin(value, 1) : 0;
    if ((form->flags & EMU_RELU) && value <= 0) value = 0;
    if ((form->flags & EMU_SATFINITE) && fabs(value) > largest) value = copysign(largest, value);

    const uint64_t bits = emu_real_bits(value, type, form->rounding);
    if (!(form->flags & EMU_FTZ)) return bits;
    return emu_real_bits(emu_flush(emu_real(bits, type), type), type, EMU_TO_NEAREST);
}

uint64_t emu_compute_real(const emu_form *form, const uint64_t *x) {
    const emu_type type = emu_element_type(form->type[0]);
    uint64_t result = 0;

    for (int shift = 0; shift < emu_bits(form->type[0]); shift += emu_bits(type)) {
        double source[MOST_REAL_SOURCES];
        for (int k = 0; k < MOST_REAL_SOURCES; k++) source[k] = emu_source_real(form, x[k] >> shift, type);
        result |= emu_result_bits(form, form->opcode->real(form, source), type) << shift;
    }
    return result;
}

void emu_write_result(emu_warp *warp, const emu_value *value, const uint64_t *bits, const uint64_t *origins,
                      emu_lanes lanes) {
    emu_write(warp, value, bits, lanes);
    if (emu_tracks_origins(warp)) emu_write_origins(warp, value, origins, lanes);
}

/* The values of an instruction's sources in one lane, and their origins. */
typedef struct {
    int count;
    uint64_t bits[MOST_SOURCES];
    uint64_t origin[MOST_SOURCES];
} lane_sources;

static uint8_t any_origin_in(const lane_sources *x, uint64_t bytes) {
    for (int k = 0; k < x->count; k++)
        if (x->origin[k] & bytes) return emu_any_origin(x->origin[k] & bytes);
    return EMU_DEFINED;
}

static uint64_t pair_of_origins(uint8_t upper, uint8_t lower) {
    return emu_spread_origin(upper, 2) << 16 | emu_spread_origin(lower, 2);
}

static uint64_t mixed_origins(const emu_form *form, const lane_sources *x) {
    const bool is_pairwise = emu_types[form->type[0]].half && form->opcode->real;
    if (is_pairwise) return pair_of_origins(any_origin_in(x, ~(uint64_t)UINT16_MAX), any_origin_in(x, UINT16_MAX));
    return emu_spread_origin(any_origin_in(x, UINT64_MAX), 8);
}

/* A defined byte of all zeros decides an `and`, and one of all ones decides an `or`. */
static uint64_t bytewise_origins(const emu_form *form, const lane_sources *x) {
    const uint64_t all_ones = emu_low_bits(SEC_MIN(emu_bits(form->type[0]), 8));
    const int operation = form->opcode->variant;
    uint64_t origins = 0;

    for (int shift = 0; shift < 64; shift += 8) {
        uint8_t origin = EMU_DEFINED;
        bool is_decided = false;
        for (int k = 0; k < x->count; k++) {
            const uint8_t own = (uint8_t)(x->origin[k] >> shift);
            const uint64_t byte = x->bits[k] >> shift & all_ones;
            if (own) origin = own;
            if (!own && operation == EMU_AND && byte == 0) is_decided = true;
            if (!own && operation == EMU_OR && byte == all_ones) is_decided = true;
        }
        if (!is_decided) origins |= (uint64_t)origin << shift;
    }
    return origins;
}

/* The instruction is run on the origins in place of the values. Where it copies a sign, it may leave 0xff. */
static uint64_t moved_origins(const emu_form *form, const lane_sources *x) {
    lane_sources moved = *x;
    moved.origin[x->count - 1] = x->bits[x->count - 1];
    uint64_t origins = form->opcode->compute(form, moved.origin);

    for (int shift = 0; shift < 64; shift += 8)
        if ((uint8_t)(origins >> shift) == EMU_NEVER_WRITTEN) origins &= ~((uint64_t)UINT8_MAX << shift);
    return origins;
}

static uint64_t origins_of_result(const emu_form *form, const lane_sources *x) {
    const emu_flow flow = form->opcode->flow;
    const bool is_steered = x->origin[x->count - 1] == EMU_DEFINED;
    const bool is_by_bytes = x->bits[x->count - 1] % 8 == 0;

    if (flow == EMU_BYTEWISE) return bytewise_origins(form, x);
    if (flow == EMU_PACKS) return pair_of_origins(emu_any_origin(x->origin[0]), emu_any_origin(x->origin[1]));
    if (is_steered && (flow == EMU_MOVES || (flow == EMU_SHIFTS && is_by_bytes))) return moved_origins(form, x);
    return mixed_origins(form, x);
}

static void pass_on_origins(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const int results = instruction->operand[0].count;
    const emu_value *source = instruction->value + results;
    lane_sources x = {.count = instruction->operands - 1};

    emu_lanes undefined = 0;
    for (int k = 0; k < x.count; k++) undefined |= emu_lanes_with_bits(emu_read_origins(warp, &source[k]), UINT64_MAX);

    emu_row origins = {0};
    EMU_EACH_LANE (lane, lanes & undefined) {
        for (int k = 0; k < x.count; k++) {
            x.bits[k] = emu_read(warp, &source[k])[lane];
            x.origin[k] = emu_read_origins(warp, &source[k])[lane];
        }
        origins[lane] = origins_of_result(instruction->form, &x);
    }
    for (int r = 0; r < results; r++) emu_write_origins(warp, &instruction->value[r], origins, lanes);
}

/* The second predicate of a pair is bit 1 of the result. */
static void compute_each_lane(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (emu_tracks_origins(warp)) pass_on_origins(warp, instruction, lanes);

    const emu_form *form = instruction->form;
    if (form->opcode->is_coarse && form->type[0] == EMU_F32) emu_remark_coarse(warp);

    const int results = instruction->operand[0].count;
    const int sources = instruction->operands - 1;
    const emu_value *source = instruction->value + results;
    const uint64_t *row[MOST_SOURCES];
    for (int k = 0; k < sources; k++) row[k] = emu_read(warp, &source[k]);

    uint64_t x[MOST_SOURCES] = {0};
    EMU_EACH_LANE (lane, lanes) {
        for (int k = 0; k < sources; k++) x[k] = (row[k][lane] + (uint64_t)source[k].offset) ^ source[k].is_negated;

        const uint64_t result = form->opcode->compute(form, x);
        for (int r = 0; r < results; r++) warp->registers[instruction->value[r].row][lane] = result >> r;
    }
}

/* Lanes that have exited have no more use for their registers. */
static void compute_all_lanes(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (emu_tracks_origins(warp)) pass_on_origins(warp, instruction, lanes);

    const emu_value *value = instruction->value;
    _Alignas(64) emu_row result;
    uint64_t *to = lanes == warp->live ? warp->registers[value[0].row] : result;
    instruction->form->fast(to, emu_read(warp, &value[1]), emu_read(warp, &value[2]), emu_read(warp, &value[3]));
    if (to == result) emu_write(warp, &value[0], result, lanes);
}

SEC_CLONED static void flush_f32(uint64_t *to, const uint64_t *from) {
#pragma omp simd
    for (int lane = 0; lane < EMU_LANES; lane++)
        to[lane] = from[lane] & (from[lane] & 0x7f800000 ? UINT32_MAX : 1U << 31);
}

static void compute_all_lanes_flushing(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (emu_tracks_origins(warp)) pass_on_origins(warp, instruction, lanes);

    _Alignas(64) emu_row source[MOST_REAL_SOURCES];
    for (int k = 0; k < MOST_REAL_SOURCES; k++) flush_f32(source[k], emu_read(warp, &instruction->value[k + 1]));

    const emu_form *form = instruction->form;
    form->fast(source[0], source[0], source[1], source[2]);
    if (!form->comparison) flush_f32(source[0], source[0]);
    emu_write(warp, &instruction->value[0], source[0], lanes);
}

static emu_handler handler_to_nearest(const emu_form *form) {
    if (!form->fast) return compute_each_lane;
    return form->flags & EMU_FTZ ? compute_all_lanes_flushing : compute_all_lanes;
}

/* The host rounds as the instruction does. Rounding twice in one direction gives what rounding once would. */
static void compute_directed(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    static const int host_modes[] = {[EMU_TO_ZERO] = FE_TOWARDZERO, [EMU_DOWN] = FE_DOWNWARD, [EMU_UP] = FE_UPWARD};

    const emu_form *form = instruction->form;
    fesetround(host_modes[form->rounding]);
    handler_to_nearest(form)(warp, instruction, lanes);
    fesetround(FE_TONEAREST);
}

emu_handler emu_computing_handler(const emu_form *form) {
    const bool is_directed = form->rounding >= EMU_TO_ZERO && form->rounding <= EMU_UP;
    return is_directed && !(form->flags & EMU_TO_INTEGER) ? compute_directed : handler_to_nearest(form);
}
