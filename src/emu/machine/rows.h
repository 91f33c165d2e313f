/* Work on all the lanes of a register at once. */
#ifndef SEC_EMU_MACHINE_ROWS_H
#define SEC_EMU_MACHINE_ROWS_H

#include "emu/machine/state.h"

/* Copies some lanes of a row. */
void emu_blend(uint64_t *to, const uint64_t *from, emu_lanes lanes);

/* Sets every lane. */
void emu_broadcast(uint64_t *to, uint64_t value);

/* Sets each lane to (from >> shift) + offset. */
void emu_shift_and_add(uint64_t *to, const uint64_t *from, int shift, uint64_t offset);

/* Returns the lanes that have any of some bits set. */
emu_lanes emu_lanes_with_bits(const uint64_t *row, uint64_t bits);

/* Returns the lanes that are at most `most`. */
emu_lanes emu_lanes_at_most(const uint64_t *row, uint64_t most);

/* Returns the lanes in which a predicate, which may be negated, is true. */
static inline emu_lanes emu_true_lanes(const emu_warp *warp, const emu_value *predicate) {
    const emu_lanes set = emu_lanes_with_bits(emu_read(warp, predicate), 1);
    return predicate->is_negated ? ~set : set;
}

/* Writes some lanes of a register. */
static inline void emu_write(const emu_warp *warp, const emu_value *value, const uint64_t *from, emu_lanes lanes) {
    emu_blend(warp->registers[value->row], from, lanes);
}

#endif
