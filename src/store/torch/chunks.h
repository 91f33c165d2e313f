/* A tensor of a distributed checkpoint, which is put together from chunks. Each chunk is a whole torch.save archive
 * somewhere in the file of the rank that wrote it. */
#ifndef SEC_STORE_TORCH_CHUNKS_H
#define SEC_STORE_TORCH_CHUNKS_H

#include "store/cursor.h"
#include "store/torch/storage.h"

typedef struct {
    const char *path;
    int64_t start;
    int64_t size;
} sec_archive_place;

typedef struct {
    sec_archive_place place;
    const int64_t *first; /* its first index in the tensor */
    const int64_t *shape;

    /* These are known once its archive has been opened. */
    sec_entry *tensor;
    sec_torch_storage storage;
} sec_chunk;

/* The `origin` of an entry. */
typedef struct {
    sec_chunk *chunk;
    int64_t count;
} sec_chunk_list;

/* Opens and lists an archive. `archive` must be closed even if this fails. */
int sec_open_archive_at(sec_file *archive, const sec_archive_place *place);

/* These do what a format's functions of those names do. */
int sec_chunks_open_cursor(sec_cursor *cursor);
int sec_chunks_read(sec_cursor *cursor, const sec_box *box, void *values);
int sec_chunks_verify(sec_file *file, const sec_entry *entry);

#endif
