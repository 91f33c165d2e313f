/* cp.async. The bytes are copied at once, but any access to them is a race until their thread has waited. */
#ifndef SEC_EMU_ISA_ASYNC_COPY_H
#define SEC_EMU_ISA_ASYNC_COPY_H

#include "emu/isa/form.h"

extern const emu_opcode emu_async_copy_opcodes[];

/* Lets all the copies of some lanes arrive. */
void emu_finish_copies(emu_warp *warp, emu_lanes lanes);

#endif
