/* Finds two accesses to a byte, of which one is a write, that nothing puts in order.
 *
 * Each piece of shared and global memory has a cell with two of its writes and two of its reads. Since order is judged
 * by synchronisation alone, a race shows even if the accesses came in the order that their author had in mind. */
#ifndef SEC_EMU_MACHINE_RACES_H
#define SEC_EMU_MACHINE_RACES_H

#include "emu/machine/state.h"

/* Two strong accesses never race, unless a comment here says so. */
typedef enum {
    EMU_PLAIN,
    EMU_IN_FLIGHT,        /* the write of a cp.async, which races even with its own thread until that waits for it */
    EMU_VOLATILE,         /* races with another in shared memory, unless it may be a flag between warps that fence */
    EMU_ATOMIC,           /* also a load or a store that is relaxed, acquires or releases */
    EMU_ATOMIC_IN_BLOCK,  /* races with one from another block */
    EMU_COMPARE_AND_SWAP, /* does not race with a plain load either, which is how its loop gets a first guess */
} emu_strength;

static inline bool emu_is_strong(emu_strength strength) {
    return strength >= EMU_VOLATILE;
}

/* The part of an access that lies in one region. */
typedef struct {
    emu_region *region;
    emu_lanes lanes;
    int bytes; /* a power of two, of which each offset is a multiple */
    emu_strength strength;
    emu_row offset;
} emu_span;

/* Checks and records a read. If the launch has redundant loads, a race within the block does not end it. Then those
 * lanes are returned, and `origin` is that of their undefined values. */
emu_lanes emu_record_read(emu_warp *warp, const emu_span *span, uint8_t *origin);

/* Checks and records a write. The lanes in `unchanging` write what is there already, so that many threads may. */
void emu_record_write(emu_warp *warp, const emu_span *span, emu_lanes unchanging);

/* Makes the write of a cp.async a plain one, which happens now. */
void emu_record_arrival(emu_warp *warp, const emu_pending_copy *copy);

#endif
