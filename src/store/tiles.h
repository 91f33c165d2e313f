/* Walks one tensor, or two of one shape, in boxes that suit how they are stored, so that memory stays bounded and
 * a compressed chunk is inflated once. A contiguous row-major tensor is walked in the order of its bytes. */
#ifndef SEC_STORE_TILES_H
#define SEC_STORE_TILES_H

#include "store/file.h"

typedef struct {
    int rank;
    const int64_t *shape;
    int64_t tile[SEC_MAX_FILE_RANK];
    int64_t capacity; /* the most elements in a box */
    bool column_major, started;
    sec_box box;
} sec_tiles;

/* `other` may be NULL. */
sec_tiles sec_tiles_of(const sec_cursor *cursor, const sec_cursor *other);

/* Moves on to the first box, or the next; false after the last. */
bool sec_tiles_next(sec_tiles *tiles);

/* The row-major position in the tensor of element i of the box. */
int64_t sec_tiles_position(const sec_tiles *tiles, int64_t i);

#endif
