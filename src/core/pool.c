/* A pool is a linked list of blocks from calloc, one for each allocation. */
#include "core/pool.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct sec_pool_block {
    struct sec_pool_block *previous;
    _Alignas(max_align_t) char data[];
} pool_block;

enum { HUGE_PAGE = 1 << 21 };

void sec_prefer_huge_pages(void *memory, size_t bytes) {
    const size_t before_first = -(uintptr_t)memory % HUGE_PAGE;
    if (bytes >= before_first + HUGE_PAGE) madvise((char *)memory + before_first, bytes - before_first, MADV_HUGEPAGE);
}

void *sec_alloc_aligned(size_t bytes) {
    const bool is_large = bytes >= HUGE_PAGE / 2;
    const size_t size = is_large ? bytes + -bytes % HUGE_PAGE : SEC_MAX(bytes, 1);

    void *memory;
    if (posix_memalign(&memory, is_large ? HUGE_PAGE : SEC_CACHE_LINE_BYTES, size) != 0) return NULL;
    if (is_large) sec_prefer_huge_pages(memory, size);
    return memory;
}

/* Returns a zeroed block, or NULL if its size is absurd or memory has run out. */
static pool_block *new_block(int64_t count, size_t size) {
    size_t bytes;
    if (count < 0 || __builtin_mul_overflow((size_t)count, size, &bytes)) return NULL;
    if (bytes >= PTRDIFF_MAX / 2) return NULL;

    pool_block *block = calloc(1, sizeof(pool_block) + bytes);
    if (block) sec_prefer_huge_pages(block, bytes);
    return block;
}

void *sec_pool_alloc(sec_pool *pool, int64_t count, size_t size) {
    pool_block *block = new_block(count, size);
    if (!block) {
        pool->failed = true;
        sec_set_message("out of memory: %.3g GiB more is needed", (double)count * (double)size / (1 << 30));
        return NULL;
    }

    block->previous = pool->last;
    pool->last = block;
    return block->data;
}

void *sec_pool_alloc_aligned(sec_pool *pool, int64_t bytes) {
    char *memory = SEC_NEW(pool, char, bytes + SEC_CACHE_LINE_BYTES);
    if (!memory) return NULL;

    const uintptr_t bytes_to_next_line = -(uintptr_t)memory % SEC_CACHE_LINE_BYTES;
    return memory + bytes_to_next_line;
}

char *sec_pool_print(sec_pool *pool, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(NULL, 0, format, args);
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
        pool_block *block = pool->last;
        pool->last = block->previous;
        free(block);
    }
    pool->failed = false;
}

int sec_grow(void *array, int64_t count, size_t size) {
    /* The array doubles whenever the count is 0 or a power of two, so its capacity need not be stored. */
    const bool is_full = (count & (count - 1)) == 0;
    if (!is_full) return 0;

    /* The caller's pointer has a type of its own, so it is reached through memcpy. */
    void *items;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, count ? 2 * (size_t)count : 1, size);
    if (!items) return SEC_FAIL("out of memory");

    memcpy(array, &items, sizeof items);
    return 0;
}

/* Returns the soft limit on a resource, or infinity if it cannot be read. */
static double resource_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? (double)limit.rlim_cur : INFINITY;
}

/* Returns the memory limit of the cgroup, or infinity if there is none. */
static double cgroup_limit(void) {
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    if (!file) return INFINITY;

    /* With no limit the file says "max", which reads as 0. */
    char line[32];
    const double bytes = fgets(line, sizeof line, file) ? strtod(line, NULL) : 0;
    fclose(file);
    return bytes > 0 ? bytes : INFINITY;
}

double sec_memory_limit(void) {
    const double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double of_process = fmin(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA));
    return fmin(physical, fmin(of_process, cgroup_limit()));
}
