/* Two entries that are compared with each other, one from file A and one from file B, which is the reference. */
#ifndef SEC_RUN_DIFF_PAIR_H
#define SEC_RUN_DIFF_PAIR_H

#include "store/walk.h"

typedef struct {
    sec_file *file;
    const sec_entry *entry; /* NULL if the file has none of this name */
} sec_diff_side;

typedef struct {
    const char *name; /* of both entries, after --strip and --rename */
    sec_diff_side a;
    sec_diff_side b;
} sec_diff_pair;

typedef struct {
    sec_diff_pair *pairs;
    int64_t count;
} sec_diff_pair_list;

static inline bool sec_pair_is_complete(const sec_diff_pair *pair) {
    return pair->a.entry && pair->b.entry;
}

/* Returns a side that has an entry: A, unless only B has one. */
static inline const sec_diff_side *sec_pair_present_side(const sec_diff_pair *pair) {
    return pair->a.entry ? &pair->a : &pair->b;
}

/* Reads two tensors of the same shape tile by tile, as sec_walk_tiles does. Returns SEC_UNSUPPORTED if the elements are
 * of a type that cannot be compared. */
int sec_pair_for_each_tile(const sec_diff_pair *pair, sec_tile_visitor visit, void *contexts, size_t context_size);

#endif
