#include "emu/machine/rows.h"

#include "core/simd.h"

SEC_CLONED void emu_blend(uint64_t *to, const uint64_t *from, emu_lanes lanes) {
#pragma omp simd
    for (uint64_t lane = 0; lane < EMU_LANES; lane++) {
        const uint64_t chosen = 0 - ((uint64_t)lanes >> lane & 1);
        to[lane] = (from[lane] & chosen) | (to[lane] & ~chosen);
    }
}

SEC_CLONED void emu_broadcast(uint64_t *to, uint64_t value) {
#pragma omp simd
    for (int lane = 0; lane < EMU_LANES; lane++) to[lane] = value;
}

SEC_CLONED void emu_shift_and_add(uint64_t *to, const uint64_t *from, int shift, uint64_t offset) {
#pragma omp simd
    for (int lane = 0; lane < EMU_LANES; lane++) to[lane] = (from[lane] >> shift) + offset;
}

SEC_CLONED emu_lanes emu_lanes_with_bits(const uint64_t *row, uint64_t bits) {
    uint64_t lanes = 0;
    for (uint64_t lane = 0; lane < EMU_LANES; lane++) lanes |= (uint64_t)((row[lane] & bits) != 0) << lane;
    return (emu_lanes)lanes;
}

SEC_CLONED emu_lanes emu_lanes_at_most(const uint64_t *row, uint64_t most) {
    uint64_t lanes = 0;
    for (uint64_t lane = 0; lane < EMU_LANES; lane++) lanes |= (uint64_t)(row[lane] <= most) << lane;
    return (emu_lanes)lanes;
}
