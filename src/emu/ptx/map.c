#include "emu/ptx/map.h"

#include "core/random.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

typedef struct emu_map_entry {
    uint64_t key;
    int64_t value; /* 0 while the entry is free */
} map_entry;

/* Returns the entry of a key, or the free one where it belongs. */
static map_entry *entry_for(const emu_map *map, uint64_t key) {
    const uint64_t last = (uint64_t)map->capacity - 1;
    uint64_t place = sec_hash(key, 0) & last;
    while (map->entries[place].value && map->entries[place].key != key) place = (place + 1) & last;
    return &map->entries[place];
}

static int double_capacity(emu_map *map) {
    emu_map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    larger.entries = calloc((size_t)larger.capacity, sizeof *larger.entries);
    if (!larger.entries) return SEC_FAIL("out of memory");

    for (int64_t k = 0; k < map->capacity; k++)
        if (map->entries[k].value) *entry_for(&larger, map->entries[k].key) = map->entries[k];

    free(map->entries);
    *map = larger;
    return 0;
}

int64_t emu_map_get(const emu_map *map, uint64_t key) {
    return map->count ? entry_for(map, key)->value : 0;
}

int emu_map_set(emu_map *map, uint64_t key, int64_t value) {
    if (2 * map->count >= map->capacity) SEC_TRY(double_capacity(map));

    map_entry *entry = entry_for(map, key);
    if (!entry->value) map->count++;
    *entry = (map_entry){.key = key, .value = value};
    return 0;
}

void emu_map_free(emu_map *map) {
    free(map->entries);
    *map = (emu_map){0};
}

uint64_t emu_text_key(uint64_t seed, const char *text, size_t length) {
    uint64_t key = sec_hash(seed, length);
    for (size_t k = 0; k < length; k++) key = sec_hash(key, (uint8_t)text[k]);
    return key;
}
