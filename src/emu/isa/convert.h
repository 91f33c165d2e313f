/* Conversions between types. */
#ifndef SEC_EMU_ISA_CONVERT_H
#define SEC_EMU_ISA_CONVERT_H

#include "emu/isa/form.h"

extern const emu_opcode emu_conversion_opcodes[];

#endif
