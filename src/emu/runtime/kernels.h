/* The runtime's functions that launch kernels, and that ask about them. */
#ifndef SEC_EMU_RUNTIME_KERNELS_H
#define SEC_EMU_RUNTIME_KERNELS_H

#include "device/emulator.h"

/* Gives and forgets the remarks on the launches so far. */
void emu_take_remarks(sec_emulator_remarks *remarks);

#endif
