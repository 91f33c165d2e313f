/* Moves between registers, and between registers and memory. */
#ifndef SEC_EMU_ISA_MOVE_H
#define SEC_EMU_ISA_MOVE_H

#include "emu/isa/form.h"
#include "emu/machine/access.h"

extern const emu_opcode emu_move_opcodes[];

/* Starts an access of so many bytes at an operand in brackets, in the instruction's state space. */
void emu_start_access(emu_warp *warp, const emu_instruction *instruction, int operand, emu_lanes lanes, int bytes,
                      emu_access *access);

/* Has an instruction fence before it writes, if it releases. */
void emu_release_if_asked(emu_warp *warp, const emu_form *form, emu_lanes lanes);

/* Narrows the strength of a form whose scope is its block. */
void emu_apply_scope(emu_form *form);

#endif
