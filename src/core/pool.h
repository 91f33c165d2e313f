/* Allocations that are released together, which gives a function or an object one cleanup path. */
#ifndef SEC_CORE_POOL_H
#define SEC_CORE_POOL_H

#include "core/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as {0}. `failed` stays set after a failure, so that a run of allocations needs one test. */
typedef struct sec_pool {
    struct sec_block *last;
    bool failed;
} sec_pool;

/* Zeroed memory, or NULL with a message. */
void *sec_pool_alloc(sec_pool *pool, int64_t count, size_t size);
char *sec_pool_print(sec_pool *pool, const char *format, ...) SEC_PRINTF(2);
void sec_pool_free(sec_pool *pool);

#define SEC_NEW(pool, type, count) ((type *)sec_pool_alloc(pool, count, sizeof(type)))

/* Makes room for one more in a malloc'ed array of `count` items; `array` is the address of its pointer. */
int sec_grow(void *array, int64_t count, size_t size);

/* The bytes that this process can hope to use: physical memory, or a lower limit of its own or of its cgroup. */
double sec_memory_limit(void);

#endif
