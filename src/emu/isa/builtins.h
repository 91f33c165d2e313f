/* The functions that the driver supplies to device code: those behind printf and assert. */
#ifndef SEC_EMU_ISA_BUILTINS_H
#define SEC_EMU_ISA_BUILTINS_H

#include "emu/machine/state.h"

/* Carries out one lane's call of a function that has no code, whose parameters are in that lane's frame. */
void emu_call_builtin(emu_warp *warp, const emu_function *function, unsigned lane);

#endif
