/* Which accesses to memory happen before which, in every schedule that a GPU may choose.
 *
 * A launch has one clock, which ticks at each synchronisation, and an access is stamped with its thread and the time.
 * A barrier of a block or of a warp puts all earlier times of those threads before all later ones. Any other order
 * comes from a fence and a flag, a named barrier or an mbarrier. Those hand on knowledge: a graph whose nodes each say
 * "what these threads did before this time has happened". The graph is searched only for accesses that conflict. */
#ifndef SEC_EMU_MACHINE_ORDER_H
#define SEC_EMU_MACHINE_ORDER_H

#include "emu/machine/state.h"

void emu_order_open(emu_launch *launch);

void emu_order_close(emu_launch *launch);

/* Makes a new block know nothing. */
void emu_order_start_block(emu_launch *launch, emu_block *block);

/* Notes that a block, whether new or resumed, runs from now on. */
void emu_order_resume_block(emu_launch *launch, emu_block *block);

/* Returns the block that ran at a time. */
int64_t emu_block_at(const emu_launch *launch, emu_time time);

/* Returns whether what a thread of a block did at a time happens before what a lane does now. */
bool emu_happens_before(int64_t block, int thread, emu_time time, const emu_warp *warp, unsigned lane);

/* Orders some lanes of a warp among themselves. */
void emu_order_lanes(emu_warp *warp, emu_lanes lanes);

/* Notes that some lanes have met at a shuffle or a vote. That orders no stores, but their loads and atomics are over.
 */
void emu_order_meeting(emu_warp *warp, emu_lanes lanes);

/* Returns whether two lanes have both been at such a meeting since a time. */
bool emu_have_met_since(const emu_warp *warp, unsigned lane, unsigned other_lane, emu_time time);

/* Orders all the threads of a block. */
void emu_order_block(emu_launch *launch, emu_block *block);

/* Returns `knowledge` together with all that a warp has done and knows, for a barrier of some warps. */
emu_knowledge emu_order_arrive(emu_warp *warp, emu_knowledge knowledge);

/* Lets all the lanes of a warp know something. */
void emu_order_depart(emu_warp *warp, emu_knowledge knowledge);

/* Has the next strong writes of some lanes hand on all that they have done and know, to their block or to the GPU. */
void emu_order_fence(emu_warp *warp, emu_lanes lanes, bool is_within_block);

/* Hands on what a lane's fences have released, to whoever reads a generic address strongly from now on. */
void emu_order_publish(emu_warp *warp, unsigned lane, uint64_t address);

/* Lets a lane know what has been published at a generic address. No fence is demanded of the reader, as none is in
 * NVIDIA's own examples. */
void emu_order_acquire(emu_warp *warp, unsigned lane, uint64_t address);

/* Returns whether any thread of the launch has fenced. Until one has, nothing can be published. */
bool emu_order_has_fences(const emu_launch *launch);

#endif
