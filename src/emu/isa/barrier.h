/* The barriers of a block. A warp arrives at one when all its live lanes wait there. */
#ifndef SEC_EMU_ISA_BARRIER_H
#define SEC_EMU_ISA_BARRIER_H

#include "emu/isa/form.h"

extern const emu_opcode emu_barrier_opcodes[];

/* Has a warp arrive, if its lanes have all come to a barrier. */
void emu_arrive_at_barrier(emu_warp *warp);

/* Lets the warps go on at each barrier that all have reached. */
void emu_release_barriers(emu_launch *launch, emu_block *block);

/* Ends the launch, for a block in which a warp waits at a barrier for ever. */
_Noreturn void emu_raise_stuck_barrier(emu_warp *warp);

#endif
