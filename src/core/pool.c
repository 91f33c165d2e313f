#include "core/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct sec_block {
    struct sec_block *previous;
    _Alignas(max_align_t) char data[];
};

void *sec_pool_alloc(sec_pool *pool, int64_t count, size_t size) {
    size_t bytes;
    struct sec_block *block = NULL;
    if (count >= 0 && !__builtin_mul_overflow((size_t)count, size, &bytes) && bytes < PTRDIFF_MAX / 2)
        block = calloc(1, sizeof *block + bytes);
    if (!block) {
        pool->failed = true;
        sec_set_message("out of memory: %.3g GiB more is needed", (double)count * (double)size / (1 << 30));
        return NULL;
    }
    block->previous = pool->last;
    pool->last = block;
    return block->data;
}

char *sec_pool_print(sec_pool *pool, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = sec_pool_alloc(pool, (int64_t)length + 1, 1);
    if (!text) return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

void sec_pool_free(sec_pool *pool) {
    while (pool->last) {
        struct sec_block *block = pool->last;
        pool->last = block->previous;
        free(block);
    }
    pool->failed = false;
}

/* The capacity is the next power of two, so it need not be stored. */
int sec_grow(void *array, int64_t count, size_t size) {
    if (count & (count - 1)) return 0;
    void *items;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, count ? 2 * (size_t)count : 1, size);
    if (!items) return SEC_FAIL("out of memory");
    memcpy(array, &items, sizeof items);
    return 0;
}

double sec_memory_limit(void) {
    double limit = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit own;
    if (getrlimit(RLIMIT_AS, &own) == 0) limit = SEC_MIN(limit, (double)own.rlim_cur);
    if (getrlimit(RLIMIT_DATA, &own) == 0) limit = SEC_MIN(limit, (double)own.rlim_cur);
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    if (file) {
        char line[32];
        double group = fgets(line, sizeof line, file) ? strtod(line, NULL) : 0;
        if (group > 0) limit = SEC_MIN(limit, group);
        fclose(file);
    }
    return limit;
}
