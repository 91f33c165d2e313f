/* An open file and its list of entries, which its format fills in. store/file.h opens and closes one. */
#ifndef SEC_STORE_LISTING_H
#define SEC_STORE_LISTING_H

#include "core/pool.h"
#include "store/entry.h"

typedef struct {
    bool follow;        /* read external links, external storage, virtual datasets and shards in other folders */
    const char *opaque; /* the name of the dtype to give raw elements that have its size; or NULL */
} sec_read_options;

typedef struct sec_file {
    const char *path;
    sec_read_options options;
    const struct sec_format *format;

    sec_entry *entry;         /* in the order of sec_name_order, so the root is first */
    int64_t entries;          /* their number */
    const char *keras_config; /* the config.json of a .keras archive, or NULL */
    bool is_nameless;         /* it holds one tensor, whose name is made up */

    int descriptor;
    int64_t size; /* in bytes */
    void *format_state;
    sec_pool pool; /* holds the names, shapes and messages of the entries */
} sec_file;

/* Appends a copy of an entry, with its own name and shape, and fills in its count and the name of its dtype. */
int sec_file_add(sec_file *file, sec_entry entry);

/* Appends an entry of which nothing is known but its name and why it cannot be read, so that it hides no other. */
int sec_file_add_unreadable(sec_file *file, const char *name, const char *problem);

/* Returns the dtype that the user gave for raw elements, or 0. */
secant_dtype sec_file_opaque_dtype(const sec_file *file);

#endif
