/* What a file format implements. A new format is one file, and one row in file.c. */
#ifndef SEC_STORE_FORMAT_H
#define SEC_STORE_FORMAT_H

#include "store/file.h"

enum { SEC_HEAD_SIZE = 512 };

typedef struct sec_format {
    /* `head` is the start of the file, filled up with zeros, and one zero more. */
    bool (*recognises)(const sec_file *file, const unsigned char *head);
    /* Adds the entries other than the root. Its messages do not name the file. */
    int (*open)(sec_file *file);
    void (*close)(sec_file *file);
    int (*notes)(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_note **notes, int64_t *count);
    int (*cursor_open)(sec_cursor *cursor);
    void (*cursor_close)(sec_cursor *cursor);
    /* Leaves the bytes in the file's order. */
    int (*read)(sec_cursor *cursor, const sec_box *box, void *to);
    int (*texts)(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts);
} sec_format;

extern const sec_format sec_hdf5_format, sec_npy_format, sec_zip_format, sec_safetensors_format, sec_sharded_format;

/* The HDF5 format's `open`, on bytes that lie at another path. */
int sec_hdf5_open(sec_file *file, const char *path);

#define SEC_PICKLE_HINT                                                                                                \
    "it is a pickle, which can run code and is not read; convert it in Python, with "                                  \
    "safetensors.torch.save_file(torch.load(PATH, weights_only=True), NEW) or numpy.save of a numeric array"

/* Fails, with both sizes. */
int sec_truncated(int64_t size, double needed);

/* Copies the entry with its name and shape, and fills in its count and the name of its dtype. */
int sec_file_add(sec_file *file, sec_entry entry);

/* Reads exactly `size` bytes. */
int sec_read_at(int descriptor, int64_t offset, void *to, size_t size);

#endif
