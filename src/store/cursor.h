/* Reads one tensor of a file a box at a time. Messages from here name neither the file nor the tensor. */
#ifndef SEC_STORE_CURSOR_H
#define SEC_STORE_CURSOR_H

#include "store/listing.h"

typedef struct sec_cursor {
    sec_file *file; /* with `entry`: the innermost, if the entry stands for one of a part */
    const sec_entry *entry;
    bool is_concurrent; /* several threads may read numbers through it at once */
    bool holds_file;
    int64_t grain[SEC_MAX_FILE_RANK]; /* the sizes of the smallest box that is cheap to read, such as an HDF5 chunk */
    void *format_state;
} sec_cursor;

/* Prepares to read an entry. Fails if it is not a tensor, or cannot be read. The cursor must be closed even then. */
int sec_cursor_open(sec_cursor *cursor, sec_file *file, const sec_entry *entry);

/* Releases a cursor. It may be one that is all zero. */
void sec_cursor_close(sec_cursor *cursor);

/* Reads a box of numbers in their stored dtype, row-major and in this machine's byte order. */
int sec_cursor_read(sec_cursor *cursor, const sec_box *box, void *values);

/* Reads a box of elements that are not numbers, row-major and each as a text in `pool`. */
int sec_cursor_read_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts);

#endif
