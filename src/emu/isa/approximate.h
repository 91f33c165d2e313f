/* The instructions that only approximate their function.
 *
 * Each result errs by an amount that is spread evenly over what the PTX manual allows, and depends on nothing but the
 * sources. Results that hardware gets right, such as 2^3, 1/4 and tanh(100), are exact. */
#ifndef SEC_EMU_ISA_APPROXIMATE_H
#define SEC_EMU_ISA_APPROXIMATE_H

#include "emu/isa/form.h"

extern const emu_opcode emu_approximate_opcodes[];

#endif
