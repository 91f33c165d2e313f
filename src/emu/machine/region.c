#include "emu/machine/region.h"

#include "core/pool.h"
#include "core/text.h"
#include "emu/machine/limits.h"

#include <stdlib.h>

/* Slots are handed out in turn, so that a pointer to freed memory stays invalid for as long as can be. */
static emu_region *region_in_slot[EMU_GLOBAL_SLOTS];
static int latest_slot;

static emu_region **at_host_address;
static int64_t at_host_addresses;

static int free_slot(void) {
    for (int tries = 0; tries < EMU_GLOBAL_SLOTS; tries++) {
        latest_slot = (latest_slot + 1) % EMU_GLOBAL_SLOTS;
        if (!region_in_slot[latest_slot] || region_in_slot[latest_slot]->kind == EMU_FREED) return latest_slot;
    }
    return -1;
}

emu_region *emu_region_open(emu_region_kind kind, int gpu, void *data, size_t bytes) {
    const int slot = bytes >> (EMU_GLOBAL_SLOT_BITS - 1) ? -1 : free_slot();
    if (slot >= 0 && !region_in_slot[slot]) region_in_slot[slot] = malloc(sizeof(emu_region));
    if (slot < 0 || !region_in_slot[slot]) {
        sec_set_message("out of memory: the emulator holds %d allocations of under 32 GiB", EMU_GLOBAL_SLOTS);
        return NULL;
    }

    const int64_t misalignment = (int64_t)((uintptr_t)data % EMU_ALLOCATION_ALIGNMENT);
    emu_region *region = region_in_slot[slot];
    *region = (emu_region){
        .base = emu_window_start(EMU_GLOBAL_WINDOW) + emu_slot_address(slot, EMU_GLOBAL_SLOT_BITS),
        .bytes = (uint8_t *)data - misalignment,
        .begin = misalignment,
        .end = misalignment + (int64_t)bytes,
        .tag = SEC_NO_TAG,
        .kind = kind,
        .gpu = gpu,
    };
    return region;
}

int emu_region_share_with_host(emu_region *region) {
    SEC_TRY(sec_grow((void *)&at_host_address, at_host_addresses, sizeof(emu_region *)));
    at_host_address[at_host_addresses] = region;
    at_host_addresses++;
    region->is_at_host_address = true;
    return 0;
}

static void forget_host_address(const emu_region *region) {
    int64_t place = 0;
    while (at_host_address[place] != region) place++;

    at_host_addresses--;
    at_host_address[place] = at_host_address[at_host_addresses];
}

void emu_region_close(emu_region *region) {
    region->kind = EMU_FREED;
    if (region->is_at_host_address) forget_host_address(region);

    /* The views are most likely in the slots that were handed out last. */
    for (int age = 0; region->views > 0; age++) {
        emu_region *view = region_in_slot[(latest_slot + EMU_GLOBAL_SLOTS - age) % EMU_GLOBAL_SLOTS];
        if (!view || view->kind != EMU_VIEW || view->viewed != region) continue;

        view->kind = EMU_FREED;
        region->views--;
    }
}

emu_region *emu_region_near(uint64_t address) {
    if (emu_window_of(address) == EMU_GLOBAL_WINDOW)
        return region_in_slot[(address >> EMU_GLOBAL_SLOT_BITS) % EMU_GLOBAL_SLOTS];
    if (emu_window_of(address) != EMU_HOST_WINDOW) return NULL;

    emu_region *ending_there = NULL;
    for (int64_t k = 0; k < at_host_addresses; k++) {
        emu_region *region = at_host_address[k];
        const int64_t offset = emu_region_offset(region, address);
        if (offset >= region->begin && offset < region->end) return region;
        if (offset == region->end) ending_there = region;
    }
    return ending_there;
}

emu_region *emu_region_with(uint64_t address, size_t bytes) {
    emu_region *region = emu_region_near(address);
    if (!region || region->kind == EMU_FREED) return NULL;

    const int64_t offset = emu_region_offset(region, address);
    const bool is_inside = offset >= region->begin && offset <= region->end && bytes <= (size_t)(region->end - offset);
    return is_inside ? region : NULL;
}

void emu_region_describe(emu_region *region, const sec_emulated_tensor *tensor) {
    SEC_PRINT(region->name, "%s", tensor->name);
    region->item_bytes = tensor->item_bytes;
    region->tag = tensor->tag;
    region->is_read_only = tensor->is_read_only;
}

/* Returns whether a part of a mangled name is its last. Only an E or a number such as _0 may follow that. */
static bool is_last_part(const char *part, size_t length) {
    if (length == 0 || length > strlen(part)) return false;

    const char *rest = part + length;
    return *rest == '\0' || strcmp(rest, "E") == 0 || (*rest == '_' && rest[strspn(rest, "_0123456789")] == '\0');
}

/* Each part of a mangled name follows its length. */
void emu_region_name_variable(emu_region *region, const char *kind, const char *symbol) {
    SEC_PRINT(region->name, "%s %s", kind, symbol);
    if (strncmp(symbol, "_Z", 2) != 0) return;

    for (const char *digits = symbol + strlen(symbol) - 1; digits > symbol; digits--) {
        char *part;
        const size_t length = strtoul(digits, &part, 10);
        if (!is_last_part(part, length)) continue;

        SEC_PRINT(region->name, "%s %.*s", kind, (int)length, part);
        if (strchr("ELZ", digits[-1])) return;
    }
}
