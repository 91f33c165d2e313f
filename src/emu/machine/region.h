/* The pieces of memory that device code may touch, and the table of those in global memory. */
#ifndef SEC_EMU_MACHINE_REGION_H
#define SEC_EMU_MACHINE_REGION_H

#include "device/emulator.h"
#include "emu/ptx/addresses.h"

#include <stdbool.h>
#include <stddef.h>

enum { EMU_ANY_GPU = -1, EMU_REGION_NAME_SIZE = 96 };

/* Memory that is filled with this holds NaN in every type of float. */
enum { EMU_NAN_BYTE = 0xff };

typedef enum {
    EMU_ALLOCATED,      /* by cudaMalloc */
    EMU_HOST_ALLOCATED, /* pinned or managed, and so at the same address for the host */
    EMU_VARIABLE,       /* __device__ or __constant__ */
    EMU_VIEW,           /* a tensor inside other memory */
    EMU_FREED
} emu_region_kind;

/* An offset counts from `base`, which is aligned as an allocation is. */
typedef struct emu_region {
    uint64_t base;   /* a generic address */
    uint8_t *bytes;  /* the host's pointer to `base` */
    int64_t begin;   /* the first offset that is valid */
    int64_t end;     /* the first after that which is not */
    uint8_t *origin; /* for each byte of shared or local memory, as undefined.h describes */

    char name[EMU_REGION_NAME_SIZE];
    int item_bytes; /* 0 if it is not known to hold elements of one type */
    int tag;
    bool is_read_only;
    bool is_being_freed; /* by cudaFreeAsync */

    /* Only in global memory. */
    emu_region_kind kind;
    int gpu;
    const struct emu_region *viewed; /* what a view lies in; NULL for the host's own memory */
    bool is_at_host_address;         /* it can also be reached by the host's pointers */
    int views;

    /* The record of accesses, which is valid only during one launch. */
    struct emu_shadow_page **shadow;
    int64_t shadow_launch;
} emu_region;

/* Makes a region of host memory, in a slot of its own. Returns NULL with a message if no slot is free. */
emu_region *emu_region_open(emu_region_kind kind, int gpu, void *data, size_t bytes);

/* Makes a region reachable by the host's pointers too. */
int emu_region_share_with_host(emu_region *region);

/* Marks a region and its views as freed. Its bytes are the caller's to release. */
void emu_region_close(emu_region *region);

/* Returns the region that a global or a host address was most likely meant for, even a freed one; or NULL. */
emu_region *emu_region_near(uint64_t address);

/* Returns the region that has all of some bytes, or NULL. */
emu_region *emu_region_with(uint64_t address, size_t bytes);

/* Returns the offset of an address in the region that emu_region_near has given for it. */
static inline int64_t emu_region_offset(const emu_region *region, uint64_t address) {
    const bool is_hosts = emu_window_of(address) == EMU_HOST_WINDOW;
    return (int64_t)(address - (is_hosts ? (uintptr_t)region->bytes : region->base));
}

/* Returns the device's address of a region's first byte. */
static inline uint64_t emu_region_address(const emu_region *region) {
    return region->base + (uint64_t)region->begin;
}

/* Gives a region the name and the other facts of a tensor. */
void emu_region_describe(emu_region *region, const sec_emulated_tensor *tensor);

/* Names a region after a variable. A name in C++ is mangled, and only its last part is kept. */
void emu_region_name_variable(emu_region *region, const char *kind, const char *symbol);

#endif
