#include "emu/grid/launch.h"

#include "core/clock.h"
#include "core/random.h"
#include "core/text.h"
#include "emu/grid/limits.h"
#include "emu/grid/warp.h"
#include "emu/isa/barrier.h"
#include "emu/isa/collective.h"
#include "emu/isa/matrix.h"
#include "emu/machine/fault.h"
#include "emu/machine/groups.h"
#include "emu/machine/order.h"
#include "emu/machine/undefined.h"

#include <fenv.h>
#include <stdlib.h>

enum {
    /* Blocks are shuffled only within runs of so many, since hardware too starts them roughly in order. */
    SHUFFLED_BLOCKS = 64,

    /* A block gives way after so many turns of its warps that have not changed memory. */
    IDLE_TURNS = 4,

    /* More blocks become resident after so many rounds in which none has ended. */
    IDLE_ROUNDS = 4,

    /* Polling that goes on changing memory counts as one idle turn in so many. */
    BUSY_POLLS = 16,

    GRID_WORKSPACE_BYTES = 8
};

typedef struct {
    emu_launch launch;
    const sec_emulator_watcher *watcher;
    uint64_t seed;

    int64_t started_blocks;
    emu_block **resident; /* the first `running` have a block of the grid, and the others are spare */
    int64_t running;
    int64_t made;
    int64_t most_resident;
    emu_region *workspace;
} scheduler;

/* Returns the item at a position in a shuffled order of `count` items. */
static int64_t shuffled(int64_t position, int64_t count, uint64_t key) {
    const int64_t rotated = (position + (int64_t)(key % (uint64_t)count)) % count;
    return key >> 63 ? count - 1 - rotated : rotated;
}

static emu_block *new_block(emu_launch *launch) {
    const emu_module *module = launch->request.module;
    emu_block *block = EMU_NEW(launch, emu_block, 1);
    block->shared = EMU_NEW(launch, emu_region *, module->shared_slots);

    for (int w = 0; w < launch->block_warps; w++) {
        emu_warp *warp = EMU_NEW(launch, emu_warp, 1);
        warp->launch = launch;
        warp->block = block;
        warp->index = w;
        warp->register_file = EMU_NEW(launch, emu_row *, module->functions);
        warp->origin_file = EMU_NEW(launch, emu_row *, module->functions);
        block->warp[w] = warp;
    }
    return block;
}

static int64_t next_block_index(scheduler *grid) {
    const int64_t first = grid->started_blocks / SHUFFLED_BLOCKS * SHUFFLED_BLOCKS;
    const int64_t count = SEC_MIN(emu_blocks_of(&grid->launch.request) - first, SHUFFLED_BLOCKS);
    grid->started_blocks++;
    return first + shuffled(grid->started_blocks - first, count, sec_hash(grid->seed, (uint64_t)first));
}

static void start_block(scheduler *grid) {
    emu_launch *launch = &grid->launch;
    if (grid->running == grid->made) {
        grid->resident[grid->made] = new_block(launch);
        grid->made++;
    }

    emu_block *block = grid->resident[grid->running];
    grid->running++;
    block->index = next_block_index(grid);
    block->live_warps = (uint32_t)emu_low_bits(launch->block_warps);
    memset(block->barrier, 0, sizeof block->barrier);

    emu_forget_origins(launch, block);
    emu_clear_shared_memory(launch, block);
    emu_order_start_block(launch, block);
    for (int w = 0; w < launch->block_warps; w++) emu_start_warp(block->warp[w]);
}

static _Noreturn void raise_deadlock(const emu_block *block) {
    EMU_EACH_LANE (w, block->live_warps) {
        if (emu_lanes_in_state(block->warp[w], EMU_AT_COLLECTIVE)) emu_raise_stuck_collective(block->warp[w]);
        if (emu_lanes_in_state(block->warp[w], EMU_AT_MATRIX)) emu_raise_partial_warp(block->warp[w]);
    }
    emu_raise_stuck_barrier(block->warp[emu_first_lane(block->live_warps)]);
}

/* Runs each warp once. Returns whether any of them polls. */
static bool take_turns(scheduler *grid, emu_block *block) {
    emu_launch *launch = &grid->launch;
    const uint64_t key = sec_hash(grid->seed, launch->now);
    bool has_moved = false;
    bool polls = false;

    for (int turn = 0; turn < launch->block_warps; turn++) {
        emu_warp *warp = block->warp[shuffled(turn, launch->block_warps, key)];
        if (!warp->live || !emu_run_warp(warp)) continue;

        has_moved = true;
        if (!warp->live) block->live_warps &= ~(UINT32_C(1) << warp->index);
        if (emu_lanes_in_state(warp, EMU_POLLING)) polls = true;
        emu_release_barriers(launch, block);
    }

    if (!has_moved) raise_deadlock(block);
    return polls;
}

/* Runs a block until it ends, or only waits for memory to change. */
static void run_block(scheduler *grid, emu_block *block) {
    emu_launch *launch = &grid->launch;
    emu_order_resume_block(launch, block);

    int idle_turns = 0;
    int polling_turns = 0;
    while (block->live_warps && idle_turns < IDLE_TURNS && polling_turns < BUSY_POLLS * IDLE_TURNS) {
        const int64_t changes = launch->memory_changes;
        const bool polls = take_turns(grid, block);
        idle_turns = polls && launch->memory_changes == changes ? idle_turns + 1 : 0;
        polling_turns += polls;
    }
    if (launch->deferred) emu_raise(launch);
}

static void retire_block(scheduler *grid, int64_t place) {
    emu_block *ended = grid->resident[place];
    grid->running--;
    grid->resident[place] = grid->resident[grid->running];
    grid->resident[grid->running] = ended;

    grid->launch.progress_time = sec_now();
    if (grid->watcher->on_progress) grid->watcher->on_progress(grid->watcher->context);
}

/* Runs each resident block once. Returns whether any has ended. */
static bool run_round(scheduler *grid) {
    const int64_t running = grid->running;
    for (int64_t place = running - 1; place >= 0; place--) {
        run_block(grid, grid->resident[place]);
        if (!grid->resident[place]->live_warps) retire_block(grid, place);
    }
    return grid->running < running;
}

static void run_blocks(scheduler *grid) {
    const int64_t blocks = emu_blocks_of(&grid->launch.request);
    int64_t wanted = grid->launch.request.is_cooperative ? grid->most_resident : 1;
    int idle_rounds = 0;

    while (grid->running > 0 || grid->started_blocks < blocks) {
        while (grid->running < wanted && grid->started_blocks < blocks) start_block(grid);

        idle_rounds = run_round(grid) ? 0 : idle_rounds + 1;
        if (idle_rounds % IDLE_ROUNDS == IDLE_ROUNDS - 1) wanted = SEC_MIN(2 * wanted, grid->most_resident);
    }
}

/* grid.sync() counts arrivals in the second word of a workspace that only a cooperative launch has. */
static void open_grid_workspace(scheduler *grid) {
    emu_launch *launch = &grid->launch;
    uint8_t *bytes = EMU_NEW(launch, uint8_t, GRID_WORKSPACE_BYTES);
    grid->workspace = emu_region_open(EMU_ALLOCATED, launch->request.gpu, bytes, GRID_WORKSPACE_BYTES);
    emu_require(launch, grid->workspace ? 0 : SEC_FAILED);

    SEC_PRINT(grid->workspace->name, "the barrier of the grid");
    launch->grid_workspace = emu_region_address(grid->workspace);
}

static void open_launch(scheduler *grid) {
    static int64_t launches;
    launches++;

    emu_launch *launch = &grid->launch;
    const emu_launch_request *request = &launch->request;
    launch->serial = launches;
    launch->block_threads = (int)(request->block[0] * request->block[1] * request->block[2]);
    launch->block_warps = (launch->block_threads + EMU_LANES - 1) / EMU_LANES;
    launch->constants = request->module->constant;
    launch->block_seconds = grid->watcher->block_seconds;
    launch->progress_time = sec_now();
    launch->parameters = (emu_region){
        .base = emu_window_start(EMU_PARAMETER_WINDOW),
        .bytes = request->parameters,
        .end = request->kernel->parameter_bytes,
        .name = "the parameters of the kernel",
        .tag = SEC_NO_TAG,
        .is_read_only = true,
    };

    grid->most_resident = (int64_t)EMU_MULTIPROCESSORS_OF_A100 * SEC_MAX(emu_blocks_per_multiprocessor(request), 1);
    grid->most_resident = SEC_MIN(grid->most_resident, emu_blocks_of(request));
    grid->resident = EMU_NEW(launch, emu_block *, grid->most_resident);
    emu_order_open(launch);
    if (request->is_cooperative) open_grid_workspace(grid);
}

static bool run_until_fault(scheduler *grid) {
    if (setjmp(grid->launch.exit)) return false;

    open_launch(grid);
    run_blocks(grid);
    return true;
}

bool emu_run_launch(const emu_launch_request *request, const sec_emulator_watcher *watcher, uint64_t seed,
                    emu_launch_outcome *outcome) {
    scheduler grid = {
        .launch = {.request = *request, .report = &outcome->report, .remarks = &outcome->remarks},
        .watcher = watcher,
        .seed = seed,
    };

    /* The host program may flush subnormal numbers, or round in another direction. */
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    const bool has_ended_well = run_until_fault(&grid);
    fesetenv(&environment);

    outcome->thread_instructions = grid.launch.thread_instructions;
    if (grid.workspace) emu_region_close(grid.workspace);
    emu_order_close(&grid.launch);
    emu_map_free(&grid.launch.reachability);
    sec_pool_free(&grid.launch.pool);
    return has_ended_well;
}
