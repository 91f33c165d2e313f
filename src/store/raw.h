/* Reads tensors whose elements lie end to end in a run of bytes, as in safetensors and npy. */
#ifndef SEC_STORE_RAW_H
#define SEC_STORE_RAW_H

#include "core/pool.h"
#include "store/entry.h"

/* Bytes that can be read at any offset: a file, a member of an archive, or memory. */
typedef struct {
    int (*read)(void *context, int64_t offset, void *buffer, size_t size); /* reads exactly `size` bytes */
    void *context;
} sec_byte_source;

/* Returns the source that reads an open file. The descriptor must stay at its address. */
sec_byte_source sec_file_source(const int *descriptor);

/* Returns the source that reads memory. */
sec_byte_source sec_memory_source(const void *bytes);

/* Does a format's `read`, for elements that start at the entry's `offset` in the source. */
int sec_raw_read(const sec_entry *entry, sec_byte_source source, const sec_box *box, void *values);

/* Does a format's `read_texts` in the same way. An element that is not a string is given in hexadecimal. */
int sec_raw_texts(const sec_entry *entry, sec_byte_source source, const sec_box *box, sec_pool *pool,
                  const char **texts);

#endif
