/* Reading tensors from files of any known format, which is told by content. */
#ifndef SEC_STORE_FILE_H
#define SEC_STORE_FILE_H

#include "core/dtype.h"
#include "core/pool.h"

enum { SEC_MAX_FILE_RANK = 32, SEC_MAX_NESTING = 64 };

typedef enum { SEC_TENSOR, SEC_GROUP, SEC_LINK } sec_entry_kind;

typedef struct {
    const char *name; /* its path, with no leading slash; "" is the root */
    sec_entry_kind kind;
    secant_dtype dtype; /* 0 if the elements are not numbers */
    const char *type;   /* the name of the dtype, or of such another type */
    int rank;
    const int64_t *shape;
    int64_t count;
    const char *layout;  /* what else decides the meaning of an element, such as an enum's names; or NULL */
    const char *target;  /* where a link, or data that lies elsewhere, points */
    const char *problem; /* why the values cannot be read */
    bool is_external;    /* it lies in another file, and was not followed */
    bool is_dangling;    /* a link to nothing in this file */
    bool is_unwritten;   /* it was created, but no value was ever stored */
    bool holds_floats;   /* inside records or lists */
    bool is_undecoded;   /* raw bytes that may be floats */
    bool has_attributes;
    int64_t item; /* the bytes of a stored element */
    /* For the format's own use. */
    bool swapped, column_major;
    int64_t part, offset;
} sec_entry;

/* The bytes that an element takes when it is read: a number, or a pointer to text. */
static inline size_t sec_element_size(const sec_entry *entry) {
    return entry->dtype ? (size_t)sec_dtype(entry->dtype)->size : sizeof(const char *);
}

/* A value is text: a number as the shortest decimal that is exact, and an array as "[a, b]". */
typedef struct {
    const char *name, *value;
} sec_note;

typedef struct {
    bool follow;        /* read external links, external storage and virtual datasets */
    const char *opaque; /* the dtype of raw elements that have its size, or NULL */
} sec_read_options;

typedef struct sec_file {
    const char *path;
    sec_read_options options;
    const struct sec_format *format;
    sec_entry *entry; /* in natural order of their names, so the root is first */
    int64_t entries;
    const char *keras_config; /* the config.json of a .keras archive, or NULL */
    bool is_nameless;         /* it holds one tensor, whose name is made up */
    int descriptor;
    int64_t size;
    void *state;
    sec_pool pool;
} sec_file;

/* `options` may be NULL. A file must stay at its address, and is closed even if opening it failed. */
int sec_file_open(sec_file *file, const char *path, const sec_read_options *options);
void sec_file_close(sec_file *file);

/* NULL if there is none. */
const sec_entry *sec_file_find(const sec_file *file, const char *name);

/* An entry's attributes, in order of their names. */
int sec_file_attributes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_note **notes, int64_t *count);

/* One attribute of an entry; NULL if there is none. */
int sec_file_attribute(sec_file *file, const sec_entry *entry, const char *name, sec_pool *pool, const char **value);

/* A whole tensor of real numbers, as it is stored or as doubles. */
int sec_file_read(sec_file *file, const sec_entry *entry, void *to);
int sec_file_doubles(sec_file *file, const sec_entry *entry, sec_pool *pool, double **values);

/* Orders names so that 2 comes before 10, and a group just before its members. */
int sec_name_order(const char *a, const char *b);

/* A block of a tensor. */
typedef struct {
    int64_t start[SEC_MAX_FILE_RANK], size[SEC_MAX_FILE_RANK];
    int64_t count;
} sec_box;

typedef struct {
    sec_file *file;
    const sec_entry *entry;
    int64_t grain[SEC_MAX_FILE_RANK]; /* the smallest box that is cheap to read */
    void *state;
} sec_cursor;

/* A cursor is closed even if opening it failed. Messages from cursors name neither the file nor the tensor. */
int sec_cursor_open(sec_cursor *cursor, sec_file *file, const sec_entry *entry);
void sec_cursor_close(sec_cursor *cursor);

/* Numbers, row-major and in this machine's byte order. */
int sec_cursor_read(sec_cursor *cursor, const sec_box *box, void *to);

/* Elements that are not numbers, each as text. */
int sec_cursor_texts(sec_cursor *cursor, const sec_box *box, sec_pool *pool, const char **texts);

/* For a process that wants to outlive a fault in another library: the file that such a library is working on, or
 * NULL, and a count that rises as it gets on. */
extern const char *volatile sec_file_at_risk;
extern volatile unsigned sec_file_pulse;

#endif
