/* Branches, calls, and the end of a thread. */
#ifndef SEC_EMU_ISA_CONTROL_H
#define SEC_EMU_ISA_CONTROL_H

#include "emu/isa/form.h"

extern const emu_opcode emu_control_opcodes[];

#endif
