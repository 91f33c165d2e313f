/* The state of a kernel that is running: its launch, the blocks that are resident, and their warps.
 *
 * An instruction is carried out for all the lanes of a warp that stand at it. Lanes that have branched apart form
 * groups, of which one runs while the others are parked. */
#ifndef SEC_EMU_MACHINE_STATE_H
#define SEC_EMU_MACHINE_STATE_H

#include "device/emulator.h"
#include "emu/machine/limits.h"
#include "emu/machine/region.h"
#include "emu/ptx/map.h"
#include "emu/ptx/program.h"

#include <setjmp.h>

/* A bit for each lane of a warp. */
typedef uint32_t emu_lanes;

#define EMU_ALL_LANES UINT32_MAX

enum { EMU_MOST_WARPS = EMU_MOST_BLOCK_THREADS / EMU_LANES };

/* Returns the lowest lane of a set, or EMU_LANES if it is empty. */
static inline unsigned emu_first_lane(emu_lanes lanes) {
    return (unsigned)__builtin_ctzll(lanes | UINT64_C(1) << EMU_LANES);
}

static inline emu_lanes emu_only_lane(unsigned lane) {
    return (emu_lanes)1 << lane;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `lane` is a name to declare */
#define EMU_EACH_LANE(lane, lanes)                                                                                     \
    for (unsigned lane##_rest = (lanes), lane = emu_first_lane(lane##_rest); lane##_rest;                              \
         lane##_rest &= lane##_rest - 1, lane = emu_first_lane(lane##_rest))

/* NOLINTEND(bugprone-macro-parentheses) */

typedef enum {
    EMU_READY,
    EMU_POLLING,        /* in a loop that waits for memory to change, so that others are to run first */
    EMU_AT_ACTIVE_MASK, /* waits for any lanes that can still join it */
    EMU_AT_COLLECTIVE,  /* waits for the lanes that a shuffle or its like names */
    EMU_AT_MATRIX,      /* waits for the whole warp */
    EMU_AT_BARRIER
} emu_group_state;

typedef struct {
    emu_instruction *next; /* of a group that waits: the instruction at which it does */
    const emu_function *function;
    int depth; /* of calls */
    emu_lanes lanes;
    emu_group_state state;
} emu_group;

/* What a thread needs in order to return from a call. */
typedef struct {
    emu_instruction *call;
    const emu_function *caller;
    uint32_t callers_frame;
    uint32_t callers_top;
    bool has_saved_registers; /* at the caller's top, since the call is recursive */
} emu_return_point;

/* A cp.async that has not been waited for. */
typedef struct {
    emu_region *region;
    int32_t offset;
    int32_t site;
    uint32_t group; /* the number of commits by its thread before it */
    uint8_t lane;
    uint8_t bytes;
} emu_pending_copy;

/* A time on the launch's clock, which ticks at each synchronisation. order.h describes it, and what is known. */
typedef uint32_t emu_time;
typedef int32_t emu_knowledge;

typedef struct {
    emu_time sync_time;                            /* of the latest synchronisation of all its lanes */
    emu_time lane_sync_time[EMU_LANES][EMU_LANES]; /* of each lane with each other, in part of the warp */
    emu_time meeting_time[EMU_LANES];              /* of each lane's latest shuffle or vote */
    emu_knowledge acquired[EMU_LANES];
    emu_knowledge released[EMU_LANES];          /* to the whole GPU, by the latest fence */
    emu_knowledge released_in_block[EMU_LANES]; /* likewise, by a fence of any scope */
    bool has_news;                              /* its lanes do not all know the same */
    bool has_knowledge;                         /* one of the three arrays is not all 0 */
} emu_warp_order;

typedef struct emu_warp {
    struct emu_launch *launch;
    struct emu_block *block;
    int index;      /* in its block */
    emu_lanes live; /* the threads that exist and have not exited */

    emu_group running;
    emu_instruction *instruction;      /* that is being carried out */
    const emu_instruction *rendezvous; /* the nearest at which a ready group stands; or NULL */
    emu_group parked[EMU_LANES];
    int parked_groups;
    bool has_arrived; /* at the barrier where its lanes wait */
    bool has_polled;  /* it has made a strong load in this block */
    int polls;        /* strong loads since it last changed memory or gave way */

    /* The registers of the running function, and those of each function by its index, where it has run. */
    emu_row *registers;
    emu_row **register_file;
    emu_row **origin_file;

    emu_region local; /* the lanes' stacks, one after another */
    uint32_t stack_bytes;
    uint32_t frame[EMU_LANES];
    uint32_t stack_top[EMU_LANES];
    emu_return_point (*call_stack)[EMU_LANES]; /* by depth */

    emu_lanes members[EMU_LANES];                  /* the mask with which each lane waits at a collective */
    const emu_instruction *last_access[EMU_LANES]; /* to shared or global memory, since the latest barrier */

    emu_pending_copy *copy;
    int64_t copies;
    int64_t copy_capacity;
    uint32_t commits[EMU_LANES];

    emu_warp_order order;
} emu_warp;

/* One of a block's barriers, while warps arrive at it. */
typedef struct {
    int arrivals; /* of warps */
    uint32_t waiting_warps;
    int expected_threads; /* 0 for all of the block */
    int threads;
    int true_predicates;
    emu_knowledge knowledge;
    emu_instruction *instruction; /* of the first thread to arrive */
    int first_thread;
} emu_barrier;

typedef struct emu_block {
    int64_t index; /* along x first, then y, then z */
    emu_warp *warp[EMU_MOST_WARPS];
    uint32_t live_warps;
    emu_barrier barrier[EMU_BARRIERS];
    emu_region **shared; /* by slot, once it has been touched */

    emu_time resume_time;  /* since when no other block has run */
    emu_time barrier_time; /* of the latest barrier of all its threads, or of its start */
    emu_knowledge acquired;
    emu_knowledge released;

    struct emu_origin *origin; /* as undefined.h describes */
    int origins;
} emu_block;

/* The shape of a launch, and what else it is given. */
typedef struct {
    emu_module *module;
    emu_function *kernel;
    uint32_t grid[3];
    uint32_t block[3];
    int64_t dynamic_shared_bytes;
    uint8_t *parameters;
    int gpu;
    int registers;       /* of each thread on an sm_80, or 0 if that is not known */
    bool is_cooperative; /* all its blocks are resident at once */

    /* Several threads of a block may compute one element, as in Triton's code. A load that races with a store of the
     * same block is then a fault only if its value is used, and two stores to shared memory are none. */
    bool has_redundant_threads;
} emu_launch_request;

typedef struct emu_launch {
    emu_launch_request request;
    int64_t serial; /* differs from that of every other launch */
    int block_threads;
    int block_warps;
    emu_row *constants;
    emu_region parameters;
    uint64_t grid_workspace;

    sec_pool pool;
    jmp_buf exit; /* where a fault goes */
    sec_emulator_report *report;
    sec_emulator_remarks *remarks;
    sec_emulator_report *deferred; /* as emu_defer describes; or NULL */

    emu_time now;
    struct emu_history *history;
    emu_map reachability;  /* what emu_can_reach has found */
    bool has_early_return; /* a thread has returned before a barrier */

    double block_seconds; /* that may pass before some block ends; 0 for no limit */
    double progress_time; /* when one last did */
    int64_t loops;        /* jumps backward */
    int64_t memory_changes;
    int64_t thread_instructions;
} emu_launch;

static inline int64_t emu_blocks_of(const emu_launch_request *request) {
    return (int64_t)request->grid[0] * request->grid[1] * request->grid[2];
}

static inline int emu_thread_of(const emu_warp *warp, unsigned lane) {
    return warp->index * EMU_LANES + (int)lane;
}

/* Returns the lanes of a register or a constant. */
static inline const uint64_t *emu_read(const emu_warp *warp, const emu_value *value) {
    return value->row >= 0 ? warp->registers[value->row] : warp->launch->constants[~value->row];
}

#endif
