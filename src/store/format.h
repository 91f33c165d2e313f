/* What a file format implements. A new format is one file or folder, and one row in format_table.c. */
#ifndef SEC_STORE_FORMAT_H
#define SEC_STORE_FORMAT_H

#include "store/listing.h"

/* The bytes at the start of a file by which its format is recognised. */
enum { SEC_HEAD_SIZE = 512 };

struct sec_cursor;

/* A format needs `recognises` and `open`, and `read` for entries of its own; the rest may be NULL. Its messages do not
 * name the file. */
typedef struct sec_format {
    /* Returns whether the file has this format. `head` holds its first SEC_HEAD_SIZE bytes, padded with zeros, and a
     * terminating zero. */
    bool (*recognises)(const sec_file *file, const unsigned char *head);

    /* Adds the entries other than the root, in any order. */
    int (*open)(sec_file *file);

    /* Releases the file's `format_state`. It is called even if `open` failed. */
    void (*close)(sec_file *file);

    /* Gives the attributes of an entry, in any order. Without this, they are those that the entry holds. */
    int (*attributes)(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_stored_attribute **attributes,
                      int64_t *count);

    /* Prepares to read the cursor's tensor, and may set the cursor's `grain`. */
    int (*open_cursor)(struct sec_cursor *cursor);

    /* Releases the cursor's `format_state`. It is called if that is set, even if `open_cursor` failed. */
    void (*close_cursor)(struct sec_cursor *cursor);

    /* Reads a box of numbers that is not empty, in row-major order. It leaves their byte order as it is in the file. */
    int (*read)(struct sec_cursor *cursor, const sec_box *box, void *values);

    /* Reads a box of other elements that is not empty, each as text. */
    int (*read_texts)(struct sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts);

    /* Returns SEC_DAMAGED if the bytes of an entry, or for the root those of the listing, fail the format's checksum.
     */
    int (*verify)(sec_file *file, const sec_entry *entry);

    /* Whether several threads may call `read` on one cursor at once. `open_cursor` may decide that for each instead. */
    bool is_concurrent;
} sec_format;

#endif
