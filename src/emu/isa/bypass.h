/* Tells a thread that went round a barrier or a shuffle from one that had returned before it.
 *
 * PTX lets both count as having arrived once they exit. Returning early is common, and harmless. But a thread that went
 * on to the code behind a barrier has run that without waiting. */
#ifndef SEC_EMU_ISA_BYPASS_H
#define SEC_EMU_ISA_BYPASS_H

#include "emu/machine/state.h"

/* Returns whether control can pass from one instruction of the kernel to another. It is false if either lies in another
 * function. */
bool emu_can_reach(emu_launch *launch, const emu_instruction *from, const emu_instruction *to);

/* Returns whether the kernel's source may have let a thread return before a barrier. `if (a) return; b;` and
 * `if (!a) b;` are the same PTX, so this reads the source. It is true if that is not at hand. */
bool emu_may_return_before(emu_launch *launch, const emu_instruction *barrier);

/* Returns the lanes of a warp whose threads exist, and have exited. */
emu_lanes emu_exited_lanes(const emu_warp *warp);

#endif
