/* The runtime's functions that allocate memory. */
#ifndef SEC_EMU_RUNTIME_MEMORY_H
#define SEC_EMU_RUNTIME_MEMORY_H

#include "emu/machine/region.h"
#include "emu/runtime/cuda.h"

/* Returns a region with new memory of its own, or NULL. */
emu_region *emu_allocate_region(emu_region_kind kind, int gpu, size_t bytes);

/* Releases such a region and its memory. */
void emu_release_region(emu_region *region);

/* Returns an address as the pointer that host code holds. */
static inline void *emu_pointer(uint64_t address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

EMU_EXPORT emu_error cudaMalloc(void **data, size_t bytes);
EMU_EXPORT emu_error cudaFree(void *data);
EMU_EXPORT emu_error cudaMallocHost(void **data, size_t bytes);
EMU_EXPORT emu_error cudaFreeHost(void *data);

#endif
