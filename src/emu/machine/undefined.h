/* Follows values that are undefined, such as those read from shared memory that was never written.
 *
 * Correct kernels load such values and then drop them, as when a tile has padding. So one is a fault only if it is
 * stored to global memory, or decides a branch or an address. For that, each byte of each register and of shared and
 * local memory has an origin: 0 if the byte is defined, and otherwise the number of a report that says where it came
 * from. A block's registers have origins only once it has met an undefined value. */
#ifndef SEC_EMU_MACHINE_UNDEFINED_H
#define SEC_EMU_MACHINE_UNDEFINED_H

#include "emu/machine/state.h"

enum { EMU_DEFINED = 0, EMU_NEVER_WRITTEN = 0xff };

static inline bool emu_tracks_origins(const emu_warp *warp) {
    return warp->block->origins > 0;
}

/* Returns a value in which each of some bytes has an origin. */
static inline uint64_t emu_spread_origin(uint8_t origin, int bytes) {
    return origin * UINT64_C(0x0101010101010101) & emu_low_bits(8 * bytes);
}

/* Returns one of the origins in a value, or EMU_DEFINED if all its bytes are defined. */
static inline uint8_t emu_any_origin(uint64_t origins) {
    return origins ? (uint8_t)(origins >> (__builtin_ctzll(origins) & ~7)) : EMU_DEFINED;
}

/* Returns the origin for undefined values from the current instruction. If it is new, `report` is one for the caller
 * to fill in, and otherwise NULL. */
uint8_t emu_origin_here(emu_warp *warp, const char *diagnosis, sec_emulator_report **report);

/* Returns the origins of a function's registers. */
emu_row *emu_origin_file(emu_warp *warp, const emu_function *function);

/* Returns the origins of a register or a constant of the running function. */
const uint64_t *emu_read_origins(emu_warp *warp, const emu_value *value);

/* Sets the origins of some lanes of a register. With NULL for `origins`, those lanes are defined. */
void emu_write_origins(emu_warp *warp, const emu_value *value, const uint64_t *origins, emu_lanes lanes);

/* Defers a fault if a lane is undefined. `use` says what the value does there, as "decides a branch". */
void emu_require_defined(emu_warp *warp, const uint64_t *origins, emu_lanes lanes, const char *use);

/* Does that for a register that steers the thread. A redundant thread may go where it likes, since it stores nothing.
 */
static inline void emu_require_defined_value(emu_warp *warp, const emu_value *value, emu_lanes lanes, const char *use) {
    if (!emu_tracks_origins(warp) || warp->launch->request.has_redundant_threads) return;
    emu_require_defined(warp, emu_read_origins(warp, value), lanes, use);
}

/* Makes every register and all local memory of a block defined again, for the next block that takes its place. */
void emu_forget_origins(const emu_launch *launch, emu_block *block);

#endif
