/* The registers and the local memory that a function gets when a thread enters it. */
#ifndef SEC_EMU_MACHINE_FRAMES_H
#define SEC_EMU_MACHINE_FRAMES_H

#include "emu/machine/state.h"

/* Returns a warp's registers for a function. */
emu_row *emu_register_file(emu_warp *warp, const emu_function *function);

/* Makes each lane's stack at least so many bytes long. */
void emu_reserve_stack(emu_warp *warp, int64_t bytes);

/* Returns where a byte of a lane's stack lies in the warp's local memory. */
static inline size_t emu_stack_offset(const emu_warp *warp, unsigned lane, int64_t offset) {
    return (size_t)lane * warp->stack_bytes + (size_t)offset;
}

/* Gives some lanes a frame for a function on top of their stacks, and sets the special registers that it reads. */
void emu_enter_function(emu_warp *warp, const emu_function *function, emu_lanes lanes);

#endif
