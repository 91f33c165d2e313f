/* What a file format implements. A new format is one file or folder, and one row in format_table.c. */
#ifndef SEC_STORE_FORMAT_H
#define SEC_STORE_FORMAT_H

#include "store/listing.h"

/* The bytes at the start of a file by which its format is recognised. */
enum { SEC_HEAD_SIZE = 512 };

/* What to tell someone whose file, or a part of it, is a Python pickle. */
#define SEC_PICKLE_HINT                                                                                                \
    "it is a pickle, which can run code and is not read; convert it in Python, with "                                  \
    "safetensors.torch.save_file(torch.load(PATH, weights_only=True), NEW) or numpy.save of a numeric array"

struct sec_cursor;

/* A format needs `recognises`, `open` and `read`; the rest may be NULL. Its messages do not name the file. */
typedef struct sec_format {
    /* Returns whether the file has this format. `head` holds its first SEC_HEAD_SIZE bytes, padded with zeros, and a
     * terminating zero. */
    bool (*recognises)(const sec_file *file, const unsigned char *head);

    /* Adds the entries other than the root, in any order. */
    int (*open)(sec_file *file);

    /* Releases the file's `format_state`. It is called even if `open` failed. */
    void (*close)(sec_file *file);

    /* Gives the attributes of an entry, in any order. */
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
} sec_format;

#endif
