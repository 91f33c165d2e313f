/* Walks one tensor, or two of one shape, in boxes that suit how they are stored, so that memory stays bounded and a
 * compressed chunk is inflated once. A contiguous row-major tensor is walked in the order of its bytes. */
#ifndef SEC_STORE_TILES_H
#define SEC_STORE_TILES_H

#include "store/file.h"

typedef struct {
    int rank;
    const int64_t *shape;            /* of the tensor */
    int64_t tile[SEC_MAX_FILE_RANK]; /* the sizes of a box that no edge of the tensor cuts off */
    int64_t capacity;                /* the elements in such a box; 0 if the tensor is empty */
    bool is_column_major;            /* the order in which the boxes follow each other */
    bool has_started;
    sec_box box; /* the current one */
} sec_tiles;

/* Returns a walk that suits the tensors of both cursors, and stands before its first box. `other` may be NULL. */
sec_tiles sec_tiles_of(const sec_cursor *cursor, const sec_cursor *other);

/* Returns the number of boxes. */
int64_t sec_tiles_count(const sec_tiles *tiles);

/* Makes a walk that has not started stand before the box at a position. */
void sec_tiles_skip(sec_tiles *tiles, int64_t position);

/* Moves on to the first box, or the next. Returns false after the last. */
bool sec_tiles_next(sec_tiles *tiles);

/* Returns the row-major position in the tensor of the element at a row-major position in the current box. */
int64_t sec_tiles_position(const sec_tiles *tiles, int64_t position_in_box);

#endif
