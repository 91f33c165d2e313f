/* The instructions of the tensor cores, and those that feed them. Each needs all 32 lanes at once. */
#ifndef SEC_EMU_ISA_MATRIX_H
#define SEC_EMU_ISA_MATRIX_H

#include "emu/isa/form.h"

extern const emu_opcode emu_matrix_opcodes[];

/* Lets a warp go on whose lanes have all come to a matrix instruction. Returns whether it is such a one. */
bool emu_finish_gathering(emu_warp *warp);

/* Ends the launch, for a warp in which only some lanes have come to a matrix instruction. */
_Noreturn void emu_raise_partial_warp(emu_warp *warp);

#endif
