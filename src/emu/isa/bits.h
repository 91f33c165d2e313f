/* Logic, shifts, and fields of bits. */
#ifndef SEC_EMU_ISA_BITS_H
#define SEC_EMU_ISA_BITS_H

#include "emu/isa/form.h"

extern const emu_opcode emu_bit_opcodes[];

#endif
