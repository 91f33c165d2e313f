/* An open file and its list of entries, which its format fills in. store/file.h opens and closes one. */
#ifndef SEC_STORE_LISTING_H
#define SEC_STORE_LISTING_H

#include "core/pool.h"
#include "store/entry.h"

typedef struct {
    bool follow;        /* read external links, external storage, virtual datasets and shards in other folders */
    const char *opaque; /* the name of the dtype to give raw elements that have its size; or NULL */

    /* If set, this is told during a long read what fraction of a file is done. With NULL it is told of a pause. */
    void (*on_progress)(const char *path, double fraction);

    /* For a folder with a model's weights: what becomes of their other copies, and of earlier checkpoints. */
    bool reads_copies;

    enum { SEC_NOTE_STEPS, SEC_SKIP_STEPS, SEC_READ_STEPS } steps;
} sec_read_options;

/* How a path is taken. */
typedef enum {
    SEC_AS_IT_IS,
    SEC_WITH_SIBLINGS, /* it is a numbered shard, and stands for all of them */
    SEC_AS_SHARD       /* it must hold tensors itself, and not name other files */
} sec_opening;

typedef struct sec_file {
    const char *path;
    sec_read_options options;
    sec_opening opening;
    const struct sec_format *format;
    const struct sec_format *dialect; /* the format whose attributes it has: its own, or that of a folder's weights */
    const char *note; /* lines on what the user should know, such as files that were passed over; or NULL */

    sec_entry *entry;         /* in the order of sec_name_order, so the root is first */
    int64_t entries;          /* their number */
    const char *keras_config; /* the config.json of a .keras archive, or NULL */
    bool is_nameless;         /* it holds one tensor, whose name is made up */

    double elements;      /* of all its tensors */
    double elements_read; /* by walks of tiles */

    /* Its parts, as in parts.h. */
    bool has_several_members; /* it is a folder, with more than the model's weights */
    struct sec_file *whole;   /* of which it is one; or NULL */
    struct sec_file *first_part;
    struct sec_file *next_part;
    int (*open_and_list)(struct sec_file *part);

    int descriptor; /* -1 while nobody holds it */
    int holders;
    int64_t size; /* in bytes */
    bool is_folder;
    void *format_state;
    sec_pool pool; /* holds the names, shapes and messages of the entries */
} sec_file;

/* Opens the file's descriptor and sets its size, unless it is held already. */
int sec_file_hold(sec_file *file);

/* Closes the descriptor if nobody else holds it. */
void sec_file_release(sec_file *file);

/* Adds a line to the file's note. */
int sec_file_note(sec_file *file, const char *format, ...) SEC_PRINTF(2);

/* Appends an entry just as it is. */
int sec_file_append(sec_file *file, sec_entry entry);

/* Appends a copy of an entry, with its own name and shape, and fills in its count and the name of its dtype. */
int sec_file_add(sec_file *file, sec_entry entry);

/* Appends an entry of which nothing is known but its name and why it cannot be read, so that it hides no other. */
int sec_file_add_unreadable(sec_file *file, const char *name, const char *problem);

/* The attributes of an entry, while they are being collected. It starts as {0}, and the caller frees `item`. */
typedef struct {
    sec_stored_attribute *item;
    int64_t count;
} sec_attribute_list;

/* Appends an attribute, with copies of its texts in `pool`. */
int sec_attribute_list_add(sec_attribute_list *list, const char *name, const char *value, sec_pool *pool);

/* Gives an entry a copy of the list. */
int sec_attribute_list_keep(const sec_attribute_list *list, sec_entry *entry, sec_pool *pool);

/* Returns the dtype that the user gave for raw elements, or 0. */
secant_dtype sec_file_opaque_dtype(const sec_file *file);

#endif
