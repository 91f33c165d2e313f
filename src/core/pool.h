/* Host memory: pools, arrays that grow, and how much there is. */
#ifndef SEC_CORE_POOL_H
#define SEC_CORE_POOL_H

#include "core/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEC_CACHE_LINE_BYTES = 64 };

/* Allocations that are released together, which gives a function or an object one cleanup path. It starts as {0}. */
typedef struct sec_pool {
    struct sec_pool_block *last;
    bool failed; /* stays set after a failure, so that a run of allocations needs one test */
} sec_pool;

/* Returns zeroed memory for `count` items of `size` bytes, or NULL with a message. */
void *sec_pool_alloc(sec_pool *pool, int64_t count, size_t size);

/* Returns `count` zeroed items of a type, or NULL with a message. */
#define SEC_NEW(pool, type, count) ((type *)sec_pool_alloc(pool, count, sizeof(type)))

/* Returns so many zeroed bytes that start on a cache line, or NULL with a message. */
void *sec_pool_alloc_aligned(sec_pool *pool, int64_t bytes);

/* Returns a formatted string in the pool, or NULL with a message. */
char *sec_pool_print(sec_pool *pool, const char *format, ...) SEC_PRINTF(2);

/* Releases all of a pool's memory. The pool can then be used again. */
void sec_pool_free(sec_pool *pool);

/* Asks for huge pages under new memory. With small ones, touching a large array first costs more than a pass over it.
 */
void sec_prefer_huge_pages(void *memory, size_t bytes);

/* Returns memory for free() that is aligned to a cache line, or NULL. A large block gets whole huge pages, which spare
 * the TLB. */
void *sec_alloc_aligned(size_t bytes);

/* Makes room for one more item in a malloc'ed array that holds `count`. `array` is the address of its pointer, which
 * starts as NULL. It must be called before each item is added. */
int sec_grow(void *array, int64_t count, size_t size);

/* Returns the bytes that this process can hope to use: physical memory, or a lower limit of its own or of its
 * cgroup. */
double sec_memory_limit(void);

#endif
