/* Reads one tensor, or two of one shape, tile by tile in bounded memory, and on several cores where the formats allow.
 *
 * The tiles are dealt out in stretches of consecutive ones. Each stretch has a context of its own, and the caller
 * merges those in their order. The stretches do not depend on the number of cores, so neither does any result. */
#ifndef SEC_STORE_WALK_H
#define SEC_STORE_WALK_H

#include "store/tiles.h"

enum { SEC_MOST_STRETCHES = 8 };

/* Is given the elements of `tiles->box` in each tensor: numbers, or pointers to texts if the tensors have no dtype.
 * Returns whether its stretch is to go on. */
typedef bool (*sec_tile_visitor)(void *context, const sec_tiles *tiles, const void *a, const void *b);

typedef struct {
    sec_file *file[2]; /* the second is NULL for a walk of one tensor */
    const sec_entry *entry[2];

    sec_tile_visitor visit;
    void *contexts;      /* an array of SEC_MOST_STRETCHES, of which the later ones may go unused */
    size_t context_size; /* 0 if there is just one, which then sees every tile in order */

    int failed_side; /* is set to which of the two could not be read */
} sec_tile_walk;

/* If no tensor was ever written, one tile stands for all. */
int sec_walk_tiles(sec_tile_walk *walk);

#endif
