/* The instructions in which the lanes that a mask names meet: shuffles, votes and their like. Each also puts those
 * lanes' accesses to memory in order, as it does on hardware. */
#ifndef SEC_EMU_ISA_COLLECTIVE_H
#define SEC_EMU_ISA_COLLECTIVE_H

#include "emu/isa/form.h"

extern const emu_opcode emu_collective_opcodes[];

/* Carries out a collective for which all lanes have now arrived or exited. Returns whether there was one. */
bool emu_finish_collective(emu_warp *warp);

/* Answers the lanes that have asked which are active, once no others can join them. Returns whether there were any. */
bool emu_finish_active_masks(emu_warp *warp);

/* Ends the launch, for a warp in which some lanes wait at a collective for ever. */
_Noreturn void emu_raise_stuck_collective(emu_warp *warp);

#endif
