/* Reads a tensor that is a view of a larger run of elements, with any strides. */
#ifndef SEC_STORE_STRIDED_H
#define SEC_STORE_STRIDED_H

#include "store/raw.h"

/* Gives an entry, whose rank and shape are set, the strides of its view in elements. Only those that neither order of
 * packed elements has are kept, in `pool`. */
int sec_set_strides(sec_entry *entry, const int64_t *stride, sec_pool *pool);

/* Returns the number of elements from the first of a view to just past its last. Strides must not be negative. */
double sec_strided_span(int rank, const int64_t *shape, const int64_t *stride);

/* Does what sec_raw_read does, for an entry that may have strides. */
int sec_strided_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values);

/* Copies `box->count` elements of `size` bytes between two arrays. The strides are in elements. */
void sec_copy_strided(const sec_box *box, int rank, int64_t size, const void *from, const int64_t *from_stride,
                      void *to, const int64_t *to_stride);

/* Gives the strides of a box that is packed in row-major order. */
void sec_packed_strides(const sec_box *box, int rank, int64_t *stride);

#endif
