/* NumPy's slices, such as [2, 1:5, ::-1] or [..., 0]. */
#ifndef SEC_STORE_SLICE_H
#define SEC_STORE_SLICE_H

#include "store/file.h"

/* The indices that a slice takes along one axis: start, start + step, and so on. */
typedef struct {
    int64_t start;
    int64_t step;
    int64_t count;
    bool is_index; /* it was written as a single index, so the axis is dropped from the result */
} sec_slice_axis;

typedef struct {
    int rank; /* of the tensor */
    sec_slice_axis axis[SEC_MAX_FILE_RANK];
    int64_t count; /* the elements that it takes */
} sec_slice;

/* Parses a slice of a tensor of that shape. The brackets may be left out, and an empty text takes everything. */
int sec_slice_parse(sec_slice *slice, const char *text, const int64_t *shape, int rank);

/* Reads up to `*count` elements of a slice into a new array of numbers or of texts, starting at a row-major position in
 * the slice. It stops at the end of a row, and after a few thousand elements, and sets `*count` to how many it read. */
int sec_slice_read(const sec_slice *slice, sec_cursor *cursor, int64_t position, int64_t *count, sec_pool *pool,
                   void **values);

#endif
