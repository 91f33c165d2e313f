/* Finds what an instruction means. */
#ifndef SEC_EMU_ISA_DECODE_H
#define SEC_EMU_ISA_DECODE_H

#include "emu/isa/form.h"

/* Returns the opcode at a position among all that the emulator has, or NULL past the last. */
const emu_opcode *emu_opcode_at(int position);

/* Fills in the form of an instruction, which must stand in its function. Returns false if the emulator lacks it. */
bool emu_decode(const emu_instruction *instruction, emu_form *form);

#endif
