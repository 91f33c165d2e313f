/* Atomics, fences, and the barriers that lie in shared memory. */
#ifndef SEC_EMU_ISA_ATOMIC_H
#define SEC_EMU_ISA_ATOMIC_H

#include "emu/isa/form.h"

extern const emu_opcode emu_atomic_opcodes[];

/* Has some lanes arrive `count` times each at the mbarrier in an instruction's first operand. */
void emu_arrive_at_mbarrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, uint64_t count);

#endif
