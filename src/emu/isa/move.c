#include "emu/isa/move.h"

#include "core/simd.h"
#include "emu/isa/compute.h"
#include "emu/machine/order.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"
#include "emu/ptx/body.h"

/* So many instructions may stand between a load and the atomic that it is a first guess for. */
enum { LOOK_AHEAD = 16 };

static uint64_t copy(const emu_form *form, const uint64_t *x) {
    (void)form;
    return x[0];
}

static emu_window window_of_space(emu_space space) {
    return space == EMU_SHARED_SPACE ? EMU_SHARED_WINDOW : EMU_LOCAL_WINDOW;
}

static bool has_short_addresses(emu_space space) {
    return space == EMU_SHARED_SPACE || space == EMU_LOCAL_SPACE;
}

static uint64_t to_generic(const emu_form *form, const uint64_t *x) {
    return has_short_addresses(form->space) ? emu_window_start(window_of_space(form->space)) | (uint32_t)x[0] : x[0];
}

static uint64_t from_generic(const emu_form *form, const uint64_t *x) {
    return has_short_addresses(form->space) ? (uint32_t)x[0] : x[0];
}

static uint64_t is_in_space(const emu_form *form, const uint64_t *x) {
    if (has_short_addresses(form->space)) return emu_window_of(x[0]) == window_of_space(form->space);
    return emu_window_of(x[0]) != EMU_SHARED_WINDOW && emu_window_of(x[0]) != EMU_LOCAL_WINDOW;
}

/* A cache policy is only a hint. */
static uint64_t zero(const emu_form *form, const uint64_t *x) {
    (void)form;
    (void)x;
    return 0;
}

/* The clock counts the instructions of the launch. */
static void read_clock(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_row now;
    emu_broadcast(now, (uint64_t)warp->launch->thread_instructions);
    emu_write_result(warp, &instruction->value[0], now, NULL, lanes);
}

SEC_CLONED static void extract(uint64_t *to, const uint64_t *from, int position, int bits, bool is_signed) {
    const uint64_t field = emu_low_bits(bits);
    const uint64_t sign = is_signed ? UINT64_C(1) << (bits - 1) : 0;
#pragma omp simd
    for (int lane = 0; lane < EMU_LANES; lane++) to[lane] = ((from[lane] >> position & field) ^ sign) - sign;
}

/* The first field of a row clears the rest. */
SEC_CLONED static void insert(uint64_t *to, const uint64_t *from, int position, int bits) {
    const uint64_t field = emu_low_bits(bits);
    if (position == 0) memset(to, 0, sizeof(emu_row));
#pragma omp simd
    for (int lane = 0; lane < EMU_LANES; lane++) to[lane] |= (from[lane] & field) << position;
}

/* Bits and their origins, in up to two rows of each. */
typedef struct {
    emu_row *bits;
    emu_row *origin;
} packed_rows;

/* Deals fields of so many bits out to the registers of an operand. */
static void unpack(emu_warp *warp, const emu_instruction *instruction, packed_rows packed, int bits, emu_lanes lanes) {
    const bool is_signed = emu_is_signed(instruction->form->type[0]);
    for (int k = 0; k < instruction->operand[0].count; k++) {
        const emu_value *to = &instruction->value[k];
        const int position = k * bits;
        _Alignas(64) emu_row field;

        extract(lanes == warp->live ? warp->registers[to->row] : field, packed.bits[position / 64], position % 64, bits,
                is_signed);
        if (lanes != warp->live) emu_write(warp, to, field, lanes);
        if (!emu_tracks_origins(warp)) continue;

        extract(field, packed.origin[position / 64], position % 64, bits, false);
        emu_write_origins(warp, to, field, lanes);
    }
}

/* Gathers the values of the second operand as fields of so many bits. */
static void pack(emu_warp *warp, const emu_instruction *instruction, packed_rows packed, int bits) {
    const emu_value *from = emu_operand_values(instruction, 1);
    for (int k = 0; k < instruction->operand[1].count; k++) {
        const int position = k * bits;
        insert(packed.bits[position / 64], emu_read(warp, &from[k]), position % 64, bits);
        if (emu_tracks_origins(warp))
            insert(packed.origin[position / 64], emu_read_origins(warp, &from[k]), position % 64, bits);
    }
}

static void move_vector(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const int bits = emu_bits(instruction->form->type[0]);
    emu_row whole;
    emu_row origin;
    const packed_rows packed = {.bits = &whole, .origin = &origin};

    pack(warp, instruction, packed, bits / instruction->operand[1].count);
    unpack(warp, instruction, packed, bits / instruction->operand[0].count, lanes);
}

static bool has_whole_fields(emu_form *form, const emu_instruction *instruction) {
    const int fields = instruction->operand[0].count * instruction->operand[1].count;
    return (fields == 2 || fields == 4) && emu_bits(form->type[0]) >= 8 * fields;
}

void emu_start_access(emu_warp *warp, const emu_instruction *instruction, int operand, emu_lanes lanes, int bytes,
                      emu_access *access) {
    const emu_form *form = instruction->form;
    access->lanes = lanes;
    access->bytes = bytes;
    access->strength = form->strength;
    access->replaces = form->operation == EMU_EXCHANGE;
    emu_generic_addresses(warp, emu_operand_values(instruction, operand), form->space, lanes, access->address);
}

void emu_release_if_asked(emu_warp *warp, const emu_form *form, emu_lanes lanes) {
    if (form->flags & EMU_RELEASE) emu_order_fence(warp, lanes, form->flags & EMU_IN_BLOCK);
}

void emu_apply_scope(emu_form *form) {
    if (form->strength == EMU_ATOMIC && (form->flags & EMU_IN_BLOCK)) form->strength = EMU_ATOMIC_IN_BLOCK;
}

static int bytes_of(const emu_form *form) {
    return form->vector * emu_bytes(form->type[0]);
}

static void load(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_form *form = instruction->form;
    _Alignas(64) emu_access access;
    emu_start_access(warp, instruction, 1, lanes, bytes_of(form), &access);
    emu_load(warp, &access);
    unpack(warp, instruction, (packed_rows){access.data, access.origin}, emu_bits(form->type[0]), lanes);
}

/* Every lane finds the same in one of a kernel's parameters. */
static void load_parameter(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_form *form = instruction->form;
    const unsigned first = emu_first_lane(lanes);
    _Alignas(64) emu_access access;
    emu_start_access(warp, instruction, 1, emu_only_lane(first), bytes_of(form), &access);
    emu_load(warp, &access);

    for (int row = 0; 8 * row < access.bytes; row++) emu_broadcast(access.data[row], access.data[row][first]);
    unpack(warp, instruction, (packed_rows){access.data, access.origin}, emu_bits(form->type[0]), lanes);
}

static void store(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_form *form = instruction->form;
    _Alignas(64) emu_access access;
    emu_start_access(warp, instruction, 0, lanes, bytes_of(form), &access);
    pack(warp, instruction, (packed_rows){access.data, access.origin}, emu_bits(form->type[0]));

    emu_release_if_asked(warp, form, lanes);
    emu_store(warp, &access);
}

static bool starts_with(const emu_instruction *instruction, const char *prefix) {
    return strncmp(instruction->mnemonic, prefix, strlen(prefix)) == 0;
}

static bool is_extreme_at(const emu_instruction *instruction, const emu_value *address) {
    const bool is_atomic = starts_with(instruction, "atom.") || starts_with(instruction, "red.");
    if (!is_atomic || (!strstr(instruction->mnemonic, ".min") && !strstr(instruction->mnemonic, ".max"))) return false;

    const emu_value *own = &instruction->value[starts_with(instruction, "atom.")];
    return own->row == address->row && own->offset == address->offset;
}

/* `if (*p < x) atomicMax(p, x)` is right whichever value it reads. Every function ends with a `ret`. */
static bool guards_atomic(const emu_instruction *instruction) {
    const emu_instruction *later = instruction;
    for (; later < instruction + LOOK_AHEAD && !starts_with(later, "ret") && !starts_with(later, "bar"); later++)
        if (is_extreme_at(later, emu_operand_values(instruction, 1))) return true;
    return false;
}

static bool complete_transfer(emu_form *form, const emu_operand *data) {
    emu_apply_scope(form);
    return data->count == form->vector && bytes_of(form) <= EMU_WIDEST_ACCESS;
}

static bool complete_load(emu_form *form, const emu_instruction *instruction) {
    const bool has_fixed_address = emu_operand_values(instruction, 1)->row < 0;
    if (has_fixed_address && starts_with(instruction, "ld.param")) form->run = load_parameter;
    if (form->strength == EMU_PLAIN && guards_atomic(instruction)) form->strength = EMU_ATOMIC;
    return complete_transfer(form, &instruction->operand[0]);
}

static bool complete_store(emu_form *form, const emu_instruction *instruction) {
    return complete_transfer(form, &instruction->operand[1]);
}

static void do_nothing(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    (void)warp;
    (void)instruction;
    (void)lanes;
}

#define SPACES "global const shared local param "
#define TRANSFERRED EMU_WORD_TYPES "b8 u8 s8 v2 v4 weak volatile relaxed " SPACES EMU_SCOPES EMU_CACHE_HINTS

const emu_opcode emu_move_opcodes[] = {
    {"mov", "dm", 1, EMU_WORD_TYPES "pred ", .compute = copy, .flow = EMU_BYTEWISE},
    {"mov", "DS", 1, EMU_BIT_TYPES, .run = move_vector, .complete = has_whole_fields},
    {EMU_READ_CLOCK, "dl", 0, "", .run = read_clock},
    {"cvta u64", "dm", 1, SPACES, .compute = to_generic},
    {"cvta to u64", "dm", 1, SPACES, .compute = from_generic},
    {"isspacep", "ds", 0, "global shared local ", .compute = is_in_space},

    {"ld", "Da?s", 1, TRANSFERRED "acquire ", .run = load, .complete = complete_load},
    {"ldu", "Da", 1, TRANSFERRED, .run = load, .complete = complete_load},
    {"st", "aS?s", 1, TRANSFERRED "release ", .run = store, .complete = complete_store},

    {"prefetch", "a", 0, "global local L1 L2 ", .run = do_nothing},
    {"prefetchu L1", "a", 0, "", .run = do_nothing},
    {"createpolicy fractional b64", "d?s", 1, "L2 ", .compute = zero},
    {0},
};
