/* Comparisons, and choices between two values. */
#ifndef SEC_EMU_ISA_COMPARE_H
#define SEC_EMU_ISA_COMPARE_H

#include "emu/isa/form.h"

extern const emu_opcode emu_comparison_opcodes[];

#endif
