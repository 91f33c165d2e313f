/* Floating-point arithmetic that is rounded as IEEE 754 says. */
#ifndef SEC_EMU_ISA_REAL_H
#define SEC_EMU_ISA_REAL_H

#include "emu/isa/form.h"

extern const emu_opcode emu_real_opcodes[];

#endif
