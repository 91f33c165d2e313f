#include "emu/isa/atomic.h"

#include "emu/isa/compute.h"
#include "emu/isa/integer.h"
#include "emu/isa/move.h"
#include "emu/machine/order.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"

/* The variants of atomics, by the operand that has the address. */
enum { WITHOUT_RESULT, WITH_RESULT };

/* The variants of an arrival. */
enum { STAYS, DROPS_OUT };

/* An mbarrier is opaque. Here it has the arrivals that are pending, those of each phase, and the phase's parity. */
enum { COUNT_BITS = 20, EXPECTED_SHIFT = COUNT_BITS, PHASE_SHIFT = 63, MBARRIER_BYTES = 8 };

typedef struct {
    const emu_form *form;
    const uint64_t *operand;
    const uint64_t *replacement; /* of a compare-and-swap */
} atomic_sources;

/* An atomic sum of f32 flushes in global memory, but not in shared memory. */
static uint64_t add_reals(emu_type packed, uint64_t a, uint64_t b, bool is_global) {
    const emu_type type = emu_element_type(packed);
    const emu_form sum = {.flags = type == EMU_F32 && is_global ? EMU_FTZ : 0};

    uint64_t result = 0;
    for (int shift = 0; shift < emu_bits(packed); shift += emu_bits(type)) {
        const double exact = emu_source_real(&sum, a >> shift, type) + emu_source_real(&sum, b >> shift, type);
        result |= emu_result_bits(&sum, exact, type) << shift;
    }
    return result;
}

static uint64_t updated(const void *context, unsigned lane, uint64_t old, bool is_global) {
    const atomic_sources *x = context;
    const emu_type type = x->form->type[0];
    const uint64_t operand = x->operand[lane];

    if (x->form->operation == EMU_CAS) return emu_extend(old ^ operand, type) == 0 ? x->replacement[lane] : old;
    if (emu_is_float(type)) return add_reals(type, old, operand, is_global);
    return emu_combine(x->form->operation, type, old, operand);
}

static void update_atomically(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_form *form = instruction->form;
    const int address = form->opcode->variant;
    const emu_value *source = &instruction->value[address + 1];
    for (int k = 0; k < 2 && emu_tracks_origins(warp); k++)
        emu_require_defined(warp, emu_read_origins(warp, &source[k]), lanes, "is given to an atomic");

    emu_access access;
    emu_start_access(warp, instruction, address, lanes, emu_bytes(form->type[0]), &access);
    emu_release_if_asked(warp, form, lanes);

    const atomic_sources x = {form, emu_read(warp, &source[0]), emu_read(warp, &source[1])};
    emu_update(warp, &access, updated, &x);
    if (address == WITH_RESULT) emu_write_result(warp, &instruction->value[0], access.data[0], access.origin[0], lanes);
}

static bool complete_atomic(emu_form *form, const emu_instruction *instruction) {
    (void)instruction;
    form->strength = form->operation == EMU_CAS ? EMU_COMPARE_AND_SWAP : EMU_ATOMIC;
    emu_apply_scope(form);
    return emu_is_float(form->type[0]) ? form->operation == EMU_ADD : form->operation != EMU_NO_OPERATION;
}

static void fence(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_order_fence(warp, lanes, instruction->form->flags & EMU_IN_BLOCK);
}

static void initialise_mbarrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_access access = {0};
    emu_start_access(warp, instruction, 0, lanes, MBARRIER_BYTES, &access);

    EMU_EACH_LANE (lane, lanes) {
        const uint64_t count = emu_read(warp, &instruction->value[1])[lane] & emu_low_bits(COUNT_BITS);
        access.data[0][lane] = count << EXPECTED_SHIFT | count;
    }
    emu_store(warp, &access);
}

typedef struct {
    const uint64_t *count;
    bool drops_out;
} arrival;

static uint64_t after_arrival(const void *context, unsigned lane, uint64_t old, bool is_global) {
    (void)is_global;
    const arrival *arriving = context;
    const uint64_t own_bits = emu_low_bits(COUNT_BITS);
    const uint64_t count = arriving->count[lane];
    const uint64_t pending = (old - count) & own_bits;
    const uint64_t expected = ((old >> EXPECTED_SHIFT) - (arriving->drops_out ? count : 0)) & own_bits;

    const uint64_t phase = (old >> PHASE_SHIFT) ^ (pending == 0);
    return phase << PHASE_SHIFT | expected << EXPECTED_SHIFT | (pending == 0 ? expected : pending);
}

static void arrive_with(emu_warp *warp, const emu_instruction *instruction, int operand, emu_lanes lanes,
                        const arrival *arriving, emu_access *access) {
    emu_start_access(warp, instruction, operand, lanes, MBARRIER_BYTES, access);
    access->strength = EMU_ATOMIC;
    emu_order_fence(warp, lanes, true);
    emu_update(warp, access, after_arrival, arriving);
}

void emu_arrive_at_mbarrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, uint64_t count) {
    emu_row counts;
    emu_broadcast(counts, count);

    emu_access access;
    arrive_with(warp, instruction, 0, lanes, &(arrival){.count = counts}, &access);
}

static void arrive(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_row ones;
    emu_broadcast(ones, 1);
    const arrival arriving = {
        .count = instruction->operands > 2 ? emu_read(warp, &instruction->value[2]) : ones,
        .drops_out = instruction->form->opcode->variant == DROPS_OUT,
    };

    emu_access access;
    arrive_with(warp, instruction, 1, lanes, &arriving, &access);
    emu_write_result(warp, &instruction->value[0], access.data[0], access.origin[0], lanes);
}

static void test_phase(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_access access;
    emu_start_access(warp, instruction, 1, lanes, MBARRIER_BYTES, &access);
    access.strength = EMU_ATOMIC;
    emu_load(warp, &access);

    const uint64_t *awaited = emu_read(warp, &instruction->value[2]);
    const int shift = instruction->form->flags & EMU_PARITY ? 0 : PHASE_SHIFT;
    EMU_EACH_LANE (lane, lanes) access.data[0][lane] = access.data[0][lane] >> PHASE_SHIFT ^ awaited[lane] >> shift;
    emu_write_result(warp, &instruction->value[0], access.data[0], access.origin[0], lanes);
}

static uint64_t pending_count(const emu_form *form, const uint64_t *x) {
    (void)form;
    return x[0] & emu_low_bits(COUNT_BITS);
}

#define ATOMIC                                                                                                         \
    "b16 b32 b64 u32 u64 s32 s64 f32 f64 noftz global shared L2 and or xor add min max inc dec relaxed "               \
    "release " EMU_HALF_TYPES EMU_SCOPES
#define ARRIVING "shared release cta noComplete "

const emu_opcode emu_atomic_opcodes[] = {
    {"atom", "das?ss", 1, ATOMIC "exch cas acquire acq_rel ", .run = update_atomically, .variant = WITH_RESULT,
     .complete = complete_atomic},
    {"red", "as?s", 1, ATOMIC, .run = update_atomically, .variant = WITHOUT_RESULT, .complete = complete_atomic},
    {"membar", "", 0, "cta gl sys ", .run = fence},
    {"fence", "", 0, EMU_SCOPES "sc acq_rel ", .run = fence},

    {"mbarrier init b64", "as", 1, "shared ", .run = initialise_mbarrier},
    {"mbarrier inval b64", "a", 1, "shared ", .run = initialise_mbarrier},
    {"mbarrier arrive b64", "da?s", 1, ARRIVING, .run = arrive, .variant = STAYS},
    {"mbarrier arrive_drop b64", "da?s", 1, ARRIVING, .run = arrive, .variant = DROPS_OUT},
    {"mbarrier test_wait b64", "das", 1, "shared acquire cta parity ", .run = test_phase},
    {"mbarrier pending_count b64", "ds", 1, "", .compute = pending_count},
    {0},
};
