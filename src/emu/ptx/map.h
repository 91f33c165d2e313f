/* A hash table from 64-bit keys to numbers other than 0. */
#ifndef SEC_EMU_PTX_MAP_H
#define SEC_EMU_PTX_MAP_H

#include <stddef.h>
#include <stdint.h>

/* It starts as {0}. */
typedef struct {
    struct emu_map_entry *entries;
    int64_t count;
    int64_t capacity; /* a power of two, or 0 */
} emu_map;

/* Returns the value of a key, or 0 if it has none. */
int64_t emu_map_get(const emu_map *map, uint64_t key);

/* Sets or replaces the value of a key. */
int emu_map_set(emu_map *map, uint64_t key, int64_t value);

/* Releases the table, which is then empty. */
void emu_map_free(emu_map *map);

/* Returns a key for a text. Each `seed` gives other keys. */
uint64_t emu_text_key(uint64_t seed, const char *text, size_t length);

#endif
