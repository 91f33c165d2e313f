#include "emu/isa/barrier.h"

#include "core/text.h"
#include "emu/isa/bypass.h"
#include "emu/isa/compute.h"
#include "emu/machine/fault.h"
#include "emu/machine/groups.h"
#include "emu/machine/order.h"
#include "emu/machine/rows.h"
#include "emu/machine/undefined.h"

enum { WAITS, ONLY_ARRIVES, REDUCES };

static const char BARRIER[] = "barrier";

static void wait_at_barrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    (void)instruction;
    emu_park(warp, lanes, warp->instruction, EMU_AT_BARRIER);
}

/* The operands of a barrier, as one group of lanes gives them. */
typedef struct {
    uint32_t number;
    int threads; /* 0 for all of the block */
    int true_predicates;
} arrival;

static arrival read_operands(emu_warp *warp, emu_lanes lanes) {
    const emu_instruction *instruction = warp->instruction;
    const bool reduces = instruction->form->opcode->variant == REDUCES;
    const emu_value *value = instruction->value + reduces;
    const bool has_count = instruction->operands > (reduces ? 3 : 1);
    const unsigned lane = emu_first_lane(lanes);

    arrival given = {.number = (uint32_t)emu_read(warp, &value[0])[lane]};
    if (has_count) given.threads = (int)(emu_read(warp, &value[1])[lane] % (EMU_MOST_BLOCK_THREADS + 1));
    if (given.number >= EMU_BARRIERS || given.threads % EMU_LANES != 0) {
        emu_describe_fault(warp->launch->report, warp, lane, BARRIER, "names barrier %u for %d threads", given.number,
                           given.threads);
        emu_raise_because(warp->launch, "a block has %d barriers, each for a whole number of warps", EMU_BARRIERS);
    }
    if (!reduces) return given;

    const emu_value *predicate = &instruction->value[instruction->operands - 1];
    emu_require_defined_value(warp, predicate, lanes, "is counted");
    given.true_predicates = __builtin_popcount(lanes & emu_true_lanes(warp, predicate));
    return given;
}

static _Noreturn void raise_different_barriers(emu_warp *warp, unsigned lane, const emu_barrier *other) {
    emu_launch *launch = warp->launch;
    const emu_site site = emu_site_of(warp, other->instruction);
    emu_describe_fault(launch->report, warp, lane, BARRIER, "waits at a barrier that not all threads reach");
    emu_report_source(launch->report, 1, site);
    emu_raise_because(launch, "%s waits at another, at %s, so the branch around one of them is not the same for all",
                      emu_thread_phrase(launch, warp->block->index, other->first_thread).text,
                      emu_site_phrase(launch, site).text);
}

/* All threads must come to the same __syncthreads(). Warps may meet at different instructions only if those are not
 * .aligned, or give a number of threads. */
static void add_arrival(emu_warp *warp, emu_lanes lanes, arrival given, emu_barrier *barrier) {
    const unsigned lane = emu_first_lane(lanes);
    if (!barrier->instruction) {
        barrier->instruction = warp->instruction;
        barrier->first_thread = emu_thread_of(warp, lane);
        barrier->expected_threads = given.threads;
    }

    const bool is_aligned = (warp->instruction->form->flags | barrier->instruction->form->flags) & EMU_ALIGNED;
    const bool must_be_same = is_aligned && given.threads == 0;
    if (must_be_same && barrier->instruction != warp->instruction) raise_different_barriers(warp, lane, barrier);

    barrier->threads += __builtin_popcount(lanes);
    barrier->true_predicates += given.true_predicates;
}

static void let_warp_go_on(emu_warp *warp, const emu_barrier *barrier) {
    warp->has_arrived = false;
    for (emu_lanes rest = warp->live; rest;) {
        const emu_lanes lanes = emu_resume(warp, rest);
        const emu_form *form = warp->instruction->form;
        rest &= ~lanes;

        if (form->opcode->variant == REDUCES) {
            uint64_t count = (uint64_t)barrier->true_predicates;
            if (form->operation == EMU_AND) count = barrier->true_predicates == barrier->threads;
            if (form->operation == EMU_OR) count = barrier->true_predicates > 0;

            emu_row result;
            emu_broadcast(result, count);
            emu_write_result(warp, &warp->instruction->value[0], result, NULL, lanes);
        }
        emu_park(warp, lanes, warp->instruction + 1, EMU_READY);
    }
}

void emu_arrive_at_barrier(emu_warp *warp) {
    if (warp->has_arrived || !warp->live || emu_lanes_in_state(warp, EMU_AT_BARRIER) != warp->live) return;

    emu_barrier *barrier = NULL;
    for (emu_lanes rest = warp->live; rest;) {
        const emu_lanes lanes = emu_resume(warp, rest);
        const arrival given = read_operands(warp, lanes);
        if (!barrier) barrier = &warp->block->barrier[given.number];
        if (barrier != &warp->block->barrier[given.number])
            raise_different_barriers(warp, emu_first_lane(lanes), barrier);

        add_arrival(warp, lanes, given, barrier);
        emu_park(warp, lanes, warp->instruction, EMU_AT_BARRIER);
        rest &= ~lanes;
    }

    barrier->arrivals++;
    if (barrier->expected_threads) barrier->knowledge = emu_order_arrive(warp, barrier->knowledge);
    if (warp->instruction->form->opcode->variant == ONLY_ARRIVES) {
        let_warp_go_on(warp, barrier);
        return;
    }

    warp->has_arrived = true;
    barrier->waiting_warps |= UINT32_C(1) << warp->index;
}

/* Starts the report on a lane that has gone round a barrier, and returns a thread that waits there. */
static emu_phrase describe_bypass(emu_warp *warp, unsigned lane, const emu_barrier *barrier) {
    warp->instruction = barrier->instruction;
    emu_describe_fault(warp->launch->report, warp, lane, BARRIER, "never reaches the barrier");
    return emu_thread_phrase(warp->launch, warp->block->index, barrier->first_thread);
}

static void check_exited_threads(emu_launch *launch, emu_warp *warp, const emu_barrier *barrier) {
    const bool may_return = launch->has_early_return || emu_may_return_before(launch, barrier->instruction);

    EMU_EACH_LANE (lane, emu_exited_lanes(warp)) {
        const emu_instruction *access = warp->last_access[lane];
        if (!emu_can_reach(launch, barrier->instruction, access)) continue;

        /* In a loop, the code behind a barrier is before it too. */
        if (may_return && emu_can_reach(launch, access, barrier->instruction)) continue;

        const emu_phrase waiting = describe_bypass(warp, lane, barrier);
        emu_raise_because(launch, "%s waits there, while this one has run the code behind it at %s, and has exited",
                          waiting.text, emu_site_phrase(launch, emu_site_of(warp, access)).text);
    }

    if (!may_return) {
        const emu_phrase waiting = describe_bypass(warp, emu_first_lane(emu_exited_lanes(warp)), barrier);
        emu_raise_because(launch, "%s waits there, so the branch around it is not the same for all", waiting.text);
    }

    launch->has_early_return = true;
    if (*launch->remarks->warning) return;

    const emu_site site = emu_site_of(warp, barrier->instruction);
    SEC_PRINT(launch->remarks->warning,
              "some threads return before the barrier at %s; that works only since Volta, where a thread that has "
              "exited counts as having arrived",
              emu_site_phrase(launch, site).text);
}

static void order_whole_block(emu_launch *launch, emu_block *block, const emu_barrier *barrier) {
    for (int w = 0; w < launch->block_warps; w++) {
        emu_warp *warp = block->warp[w];
        if (emu_exited_lanes(warp)) check_exited_threads(launch, warp, barrier);
        memset((void *)warp->last_access, 0, sizeof warp->last_access);
    }
    emu_order_block(launch, block);
}

/* A barrier for a number of threads takes each warp for a whole one. */
static bool is_complete(const emu_block *block, const emu_barrier *barrier) {
    if (barrier->arrivals == 0) return false;
    if (barrier->expected_threads == 0) return barrier->waiting_warps == block->live_warps;
    return barrier->arrivals * EMU_LANES >= barrier->expected_threads;
}

void emu_release_barriers(emu_launch *launch, emu_block *block) {
    for (emu_barrier *barrier = block->barrier; barrier < block->barrier + EMU_BARRIERS; barrier++) {
        if (!is_complete(block, barrier)) continue;
        if (barrier->expected_threads == 0) order_whole_block(launch, block, barrier);

        EMU_EACH_LANE (w, barrier->waiting_warps) {
            if (barrier->expected_threads) emu_order_depart(block->warp[w], barrier->knowledge);
            let_warp_go_on(block->warp[w], barrier);
        }
        *barrier = (emu_barrier){0};
    }
}

void emu_raise_stuck_barrier(emu_warp *warp) {
    const emu_lanes lanes = emu_resume(warp, emu_lanes_in_state(warp, EMU_AT_BARRIER));
    const emu_barrier *own = &warp->block->barrier[read_operands(warp, lanes).number];
    for (const emu_barrier *other = warp->block->barrier; other < warp->block->barrier + EMU_BARRIERS; other++)
        if (other != own && other->waiting_warps) raise_different_barriers(warp, emu_first_lane(lanes), other);

    emu_describe_fault(warp->launch->report, warp, emu_first_lane(lanes), BARRIER, "waits for ever at a barrier");
    emu_raise_because(warp->launch, "it is for %d threads, and %d have come", own->expected_threads, own->threads);
}

static bool mark_aligned(emu_form *form, const emu_instruction *instruction) {
    (void)instruction;
    form->flags |= EMU_ALIGNED;
    return true;
}

#define REDUCED "cta popc and or u32 pred "

const emu_opcode emu_barrier_opcodes[] = {
    {"bar sync", "s?s", 0, "cta ", .run = wait_at_barrier, .variant = WAITS, .complete = mark_aligned},
    {"bar arrive", "ss", 0, "cta ", .run = wait_at_barrier, .variant = ONLY_ARRIVES, .complete = mark_aligned},
    {"bar red", "dss?s", 1, REDUCED, .run = wait_at_barrier, .variant = REDUCES, .complete = mark_aligned},
    {"barrier sync", "s?s", 0, "cta aligned ", .run = wait_at_barrier, .variant = WAITS},
    {"barrier arrive", "ss", 0, "cta aligned ", .run = wait_at_barrier, .variant = ONLY_ARRIVES},
    {"barrier red", "dss?s", 1, REDUCED "aligned ", .run = wait_at_barrier, .variant = REDUCES},
    {0},
};
