/* Finds the memory behind the addresses of an access, and ends the launch at one that is not valid. */
#ifndef SEC_EMU_MACHINE_LOCATE_H
#define SEC_EMU_MACHINE_LOCATE_H

#include "emu/machine/races.h"

/* The state space of an instruction. Constant memory lies in global memory, and a parameter has a generic address. */
typedef enum { EMU_GENERIC_SPACE, EMU_GLOBAL_SPACE, EMU_SHARED_SPACE, EMU_LOCAL_SPACE } emu_space;

/* Gives the generic address of each lane, for an operand in brackets. */
void emu_generic_addresses(emu_warp *warp, const emu_value *operand, emu_space space, emu_lanes lanes,
                           uint64_t *address);

/* Fills in the region, the lanes and the offsets of a span whose `bytes` are set. Its lanes are the first of `lanes`
 * and any others in the same region. `verb` is "reads" or "writes". */
void emu_locate(emu_warp *warp, const uint64_t *address, emu_lanes lanes, const char *verb, emu_span *span);

/* Makes all the shared memory of a block unwritten. */
void emu_clear_shared_memory(const emu_launch *launch, const emu_block *block);

#endif
