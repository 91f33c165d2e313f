/* Prefetching, which the micro-kernel spreads over its loop.
 *
 * The pieces of a matrix that a tile touches lie too far apart for the processor to foresee, and it stalls or drops
 * requests if they come all at once. So the caller lists the cache lines that it will need next, and the micro-kernel
 * asks for one of them with each row of its panel. A prefetch never faults, so it may aim past the end of an array. */
#ifndef SEC_CPU_PREFETCH_H
#define SEC_CPU_PREFETCH_H

#include "core/pool.h"
#include "cpu/vector.h"

enum {
    REALS_PER_CACHE_LINE = SEC_CACHE_LINE_BYTES / sizeof(real),
    PREFETCH_LIST_CAPACITY = 256, /* holds the lines of an LSTM's tile; leaving any out would only cost time */
};

typedef struct {
    int64_t count;
    int64_t count_to_write; /* so many of the first lines will be written; the others are only read */
    const real *lines[PREFETCH_LIST_CAPACITY];
} prefetch_list;

/* An initializer would also clear the lines, which takes too long for each tile. */
ALWAYS_INLINE void start_prefetch_list(prefetch_list *list) {
    list->count = 0;
    list->count_to_write = 0;
}

/* Lists a cache line for each line's worth of `count` consecutive elements, if there is room. */
ALWAYS_INLINE void add_lines_to_read(prefetch_list *list, const real *first, int64_t count) {
    const int64_t lines = divide_rounding_up(count, REALS_PER_CACHE_LINE);
    if (list->count + lines > PREFETCH_LIST_CAPACITY) return;

    for (int64_t line = 0; line < lines; line++) list->lines[list->count + line] = first + line * REALS_PER_CACHE_LINE;
    list->count += lines;
}

/* Like add_lines_to_read, for elements that will be written. These must be listed first. */
ALWAYS_INLINE void add_lines_to_write(prefetch_list *list, const real *first, int64_t count) {
    add_lines_to_read(list, first, count);
    list->count_to_write = list->count;
}

/* Asks the second-level cache for a line. */
ALWAYS_INLINE void prefetch_to_read(const real *line) {
    __builtin_prefetch(line, 0, 2);
}

/* Asks for one line of a list. On AVX-512 and NEON, a line to be written is also taken away from any other core that
 * has read it. Otherwise the store waits for that, which is slow between cores that share no cache. */
ALWAYS_INLINE void prefetch_listed(const prefetch_list *list, int64_t index) {
    if (index < list->count_to_write)
        __builtin_prefetch(list->lines[index], 1, 2);
    else
        prefetch_to_read(list->lines[index]);
}

#endif
