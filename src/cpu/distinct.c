#include "cpu/distinct.h"

#include "core/random.h"

enum { SLOTS = 4 * MOST_DISTINCT, SAMPLES = 8 };

static uint64_t hash_of(const real *row, int64_t width) {
    uint64_t hash = 0;
    for (int64_t k = 0; k < width; k += width / SAMPLES + 1) {
        real_bits bits;
        memcpy(&bits, row + k, sizeof bits);
        hash = 31 * hash + (uint64_t)bits;
    }
    return sec_hash(hash, 0);
}

int32_t TUNED(find_distinct)(const real *x, int64_t rows, int64_t width, real *kept, int32_t *place) {
    const size_t bytes = (size_t)width * sizeof(real);
    int32_t slot[SLOTS] = {0}, count = 0; /* a slot holds 1 more than a place */
    for (int64_t n = 0; n < rows; n++, x += width) {
        uint64_t at = hash_of(x, width) % SLOTS;
        while (slot[at] && memcmp((const char *)(kept + (slot[at] - 1) * width), x, bytes) != 0) at = (at + 1) % SLOTS;
        if (!slot[at] && count == distinct_room(rows)) return 0;
        if (!slot[at]) memcpy(kept + count * width, x, bytes), slot[at] = ++count;
        place[n] = slot[at] - 1;
    }
    return count;
}
