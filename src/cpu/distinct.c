/* Finds the distinct rows of a matrix, through a hash table with linear probing. */
#include "cpu/distinct.h"

#include "core/random.h"

enum {
    TABLE_SLOTS = 4 * MAX_DISTINCT_ROWS, /* mostly empty, so that probes are short */
    EMPTY_SLOT = -1,
    HASHED_ELEMENTS = 8, /* a sample is enough, since rows are then compared whole */
};

static uint64_t hash_row(const real *row, int64_t width) {
    uint64_t hash = 0;
    for (int64_t k = 0; k < width; k += width / HASHED_ELEMENTS + 1) {
        real_bits bits;
        memcpy(&bits, row + k, sizeof bits);
        hash = 31 * hash + (uint64_t)bits;
    }
    return sec_hash(hash, 0);
}

/* Returns the slot that holds the index of a row among `distinct`, or else the empty slot where that belongs. */
static int32_t *find_slot(int32_t *table, const real *distinct, const real *row, int64_t width) {
    uint64_t slot = hash_row(row, width) % TABLE_SLOTS;
    while (table[slot] != EMPTY_SLOT) {
        const void *candidate = distinct + table[slot] * width;
        if (memcmp(candidate, row, bytes_of_reals(width)) == 0) break;
        slot = (slot + 1) % TABLE_SLOTS;
    }
    return &table[slot];
}

int32_t find_distinct_rows(const real *x, int64_t rows, int64_t width, real *distinct, int32_t *distinct_index) {
    int32_t table[TABLE_SLOTS];
    for (int slot = 0; slot < TABLE_SLOTS; slot++) table[slot] = EMPTY_SLOT;

    int32_t count = 0;
    for (int64_t n = 0; n < rows; n++) {
        const real *row = x + n * width;
        int32_t *slot = find_slot(table, distinct, row, width);
        if (*slot == EMPTY_SLOT) {
            if (count == distinct_row_limit(rows)) return 0;
            memcpy(distinct + count * width, row, bytes_of_reals(width));
            *slot = count;
            count++;
        }
        distinct_index[n] = *slot;
    }
    return count;
}
