/* Allocations on a device that are released together, as a sec_pool's are on the host. */
#ifndef SEC_DEVICE_MEMORY_H
#define SEC_DEVICE_MEMORY_H

#include "device/backend.h"

typedef struct sec_allocation {
    void *data;
    sec_place place;
} sec_allocation;

/* It starts as {.device = ...}. */
typedef struct {
    sec_device *device;
    sec_allocation *blocks;
    int64_t count;
} sec_memory;

/* Allocates memory on the device, and enqueues its clearing on the device's stream. */
int sec_memory_alloc(sec_memory *memory, size_t bytes, void **data);

/* Allocates zeroed host memory, for copies to and from the device. */
int sec_memory_alloc_host(sec_memory *memory, size_t bytes, void **data);

/* Waits for the device's streams, which may still use the memory, and releases all of it. */
void sec_memory_free(sec_memory *memory);

#endif
