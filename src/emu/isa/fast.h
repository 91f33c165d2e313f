/* The most common arithmetic again, for all the lanes of a warp at once. Each gives what its opcode's `compute` does.
 */
#ifndef SEC_EMU_ISA_FAST_H
#define SEC_EMU_ISA_FAST_H

#include "emu/isa/form.h"

/* Returns the function for an instruction, or NULL. With .ftz, its sources and any float that it gives are f32, and
 * are for the caller to flush. */
emu_row_function emu_fast_function(const emu_instruction *instruction);

#endif
