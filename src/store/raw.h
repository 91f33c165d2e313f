/* Tensors whose elements lie end to end in a run of bytes, as in safetensors and npy. */
#ifndef SEC_STORE_RAW_H
#define SEC_STORE_RAW_H

#include "store/format.h"

typedef struct {
    int (*fetch)(void *context, int64_t offset, void *to, size_t size);
    void *context;
} sec_bytes;

/* The bytes of a file, by the address of its descriptor. */
sec_bytes sec_bytes_of(const int *descriptor);

/* These serve a format's `read` and `texts`, from the entry's `offset` and `item`. */
int sec_raw_read(const sec_entry *entry, sec_bytes bytes, const sec_box *box, void *to);
int sec_raw_texts(const sec_entry *entry, sec_bytes bytes, const sec_box *box, sec_pool *pool, const char **texts);

/* npy.c: adds the array in `size` bytes under a name. */
int sec_npy_add(sec_file *file, sec_bytes bytes, int64_t size, const char *name, int64_t part);

#endif
