/* Integer arithmetic. */
#ifndef SEC_EMU_ISA_INTEGER_H
#define SEC_EMU_ISA_INTEGER_H

#include "emu/isa/form.h"

/* This and the other tables of opcodes end with a row that has no name. */
extern const emu_opcode emu_integer_opcodes[];

/* Returns the result of one of the operations from EMU_AND to EMU_EXCHANGE, on integers of a type. */
uint64_t emu_combine(emu_operation operation, emu_type type, uint64_t a, uint64_t b);

/* Returns the number of a type that is nearest to a signed one. */
uint64_t emu_saturate(int64_t value, emu_type type);

#endif
