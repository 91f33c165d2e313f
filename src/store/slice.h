/* NumPy's slices, such as [2, 1:5, ::-1] or [..., 0]. */
#ifndef SEC_STORE_SLICE_H
#define SEC_STORE_SLICE_H

#include "store/file.h"

typedef struct {
    int rank;
    struct sec_stretch {
        int64_t start, step, count;
        bool is_index; /* the axis is dropped */
    } axis[SEC_MAX_FILE_RANK];
    int64_t count;
} sec_slice;

/* The brackets may be left out, and an empty text takes everything. */
int sec_slice_parse(sec_slice *slice, const char *text, const int64_t *shape, int rank);

enum { SEC_SLICE_RUN = 4096 };

/* Reads `*count` elements from a row-major position in the slice, as numbers or as texts. It may read fewer, never
 * past the end of a row or more than SEC_SLICE_RUN, and says how many. */
int sec_slice_read(const sec_slice *slice, sec_cursor *cursor, int64_t position, int64_t *count, sec_pool *pool,
                   void **values);

#endif
