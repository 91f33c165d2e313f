/* Loads, stores and atomics, with all their checks. */
#ifndef SEC_EMU_MACHINE_ACCESS_H
#define SEC_EMU_MACHINE_ACCESS_H

#include "emu/machine/locate.h"

enum { EMU_WIDEST_ACCESS = 16 };

/* One access by some lanes. The bytes of a lane lie in the rows of `data`, eight in each. */
typedef struct {
    emu_lanes lanes;
    int bytes; /* 1, 2, 4, 8 or 16 */
    emu_strength strength;
    bool replaces;   /* of an atomic: what it leaves does not depend on what it finds */
    emu_row address; /* generic */
    emu_row data[2];
    emu_row origin[2]; /* of the data; valid only while the block tracks origins */
} emu_access;

/* Fills in the data. */
void emu_load(emu_warp *warp, emu_access *access);

void emu_store(emu_warp *warp, const emu_access *access);

/* Returns what an atomic of a lane makes of the value in memory. */
typedef uint64_t (*emu_update_function)(const void *context, unsigned lane, uint64_t old, bool is_global);

/* Updates memory one lane after another, and leaves in the data what each lane found. */
void emu_update(emu_warp *warp, emu_access *access, emu_update_function update, const void *context);

/* Copies a string of the device's, and cuts off what does not fit. */
void emu_load_string(emu_warp *warp, unsigned lane, uint64_t address, char *text, size_t size);

/* Returns one lane's load of up to 8 bytes from a generic address. */
uint64_t emu_load_one(emu_warp *warp, unsigned lane, uint64_t address, int bytes);

#endif
