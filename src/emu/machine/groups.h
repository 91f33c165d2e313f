/* The groups of lanes into which a warp diverges, and which of them runs next. */
#ifndef SEC_EMU_MACHINE_GROUPS_H
#define SEC_EMU_MACHINE_GROUPS_H

#include "emu/machine/state.h"

/* Parks a group. It joins one that stands at the same place in the same state. */
void emu_park_group(emu_warp *warp, emu_group group);

/* Takes some lanes out of the running group, and parks them at an instruction of its function. Any others are parked
 * too, as ready, so that the next group is chosen afresh. */
void emu_park(emu_warp *warp, emu_lanes lanes, emu_instruction *next, emu_group_state state);

/* Takes some lanes out of the running group for good, and parks any others. */
void emu_leave_group(emu_warp *warp, emu_lanes lanes);

/* Makes the first of some parked lanes run, with those of them that are in its group, and returns these. The current
 * instruction is then the one at which they wait. */
emu_lanes emu_resume(emu_warp *warp, emu_lanes lanes);

/* Returns whether a group is deeper in calls than another, or as deep and earlier in the code. */
bool emu_lags(const emu_group *group, const emu_group *other);

/* Makes the ready group that lags most the running one, so that it can catch up with the others and join them. Returns
 * whether there is one. */
bool emu_run_next_group(emu_warp *warp);

/* Returns the lanes that are parked in a state. */
emu_lanes emu_lanes_in_state(const emu_warp *warp, emu_group_state state);

/* Returns the parked group that has a live lane. */
const emu_group *emu_group_of(const emu_warp *warp, unsigned lane);

/* Makes the groups in a state ready, at the instruction where they stand. */
void emu_wake(emu_warp *warp, emu_group_state state);

#endif
