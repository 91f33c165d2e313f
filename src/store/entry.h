/* What a file of tensors holds, whatever its format: entries, their attributes, and boxes of elements. */
#ifndef SEC_STORE_ENTRY_H
#define SEC_STORE_ENTRY_H

#include "core/dtype.h"

#include <stddef.h>
#include <stdint.h>

enum { SEC_MAX_FILE_RANK = 32 };

typedef enum { SEC_TENSOR, SEC_GROUP, SEC_LINK } sec_entry_kind;

/* How an element of fixed size that is not a number holds text. Strings are padded with zeros. */
typedef enum { SEC_NOT_A_STRING, SEC_BYTE_STRING, SEC_UTF32_STRING } sec_string_encoding;

/* An attribute of an entry. */
typedef struct {
    const char *name;
    const char *value; /* as text: a number is the shortest decimal that is exact, and an array is "[a, b]" */
} sec_stored_attribute;

/* A tensor, a group or a link. */
typedef struct sec_entry {
    const char *name; /* its path, with no leading slash; "" is the root */
    sec_entry_kind kind;
    secant_dtype dtype; /* 0 if the elements are not numbers */
    const char *type;   /* the name of the dtype, of its encoding, or of the type of elements that are not numbers */
    int rank;
    const int64_t *shape;
    int64_t count;       /* the number of elements */
    int64_t stored_size; /* the bytes of one element in the file, or once it is decoded */
    double stored_bits;  /* of one element that is packed or quantised; or 0 */

    const char *encoding;   /* the name of a quantised type that is read as the dtype; or NULL */
    const char *class_name; /* of a group that is a pickled object; or NULL */
    const char *companion;  /* the name of the file beside a model's weights that it comes from; or NULL */

    const char *layout;  /* what else decides the meaning of an element, such as an enum's names; or NULL */
    const char *target;  /* where a link, or data that lies in another file, points; or NULL */
    const char *problem; /* why the values cannot be read; or NULL */
    bool is_external;    /* it lies in another file, and was not followed */
    bool is_dangling;    /* it is a link to nothing in this file */
    bool is_unwritten;   /* it was created, but no value was ever stored */
    bool holds_floats;   /* its elements are records or lists with floats inside */
    bool is_undecoded;   /* its elements are raw bytes that may be floats */
    bool has_attributes;

    /* Where and how the elements are stored. Only src/store uses these. */
    bool is_byte_swapped; /* their byte order is not this machine's */
    bool is_column_major;
    bool is_negated;
    bool is_conjugated;
    sec_string_encoding string_encoding;
    const int64_t *stride; /* in elements; NULL if they are packed in either order */
    void *origin;          /* the format's own record of them */
    int64_t container;     /* the index of the archive's member that holds them */
    int64_t offset;        /* the byte at which they start in the file or the container */
    int dataspace_rank;    /* in HDF5, the dataset's own axes; any further axes are those of an array type */

    /* The attributes, in a format that reads them when it is opened. */
    sec_stored_attribute *attribute;
    int64_t attributes;

    /* If it stands for an entry of another file, such as a shard: that file, and that entry. */
    struct sec_file *part;
    const struct sec_entry *inner;
} sec_entry;

/* Returns the bytes that a tensor of numbers takes in its file, unless that is compressed. */
static inline double sec_stored_bytes(const sec_entry *entry) {
    return (double)entry->count * (entry->stored_bits > 0 ? entry->stored_bits / 8 : sec_dtype(entry->dtype)->size);
}

/* Returns the bytes that an element takes once it is read: a number, or a pointer to its text. */
static inline size_t sec_element_size(const sec_entry *entry) {
    return entry->dtype ? (size_t)sec_dtype(entry->dtype)->size : sizeof(const char *);
}

/* A rectangular part of a tensor. */
typedef struct {
    int64_t start[SEC_MAX_FILE_RANK];
    int64_t size[SEC_MAX_FILE_RANK];
    int64_t count; /* the product of the sizes */
} sec_box;

/* Returns the axis that is `place` places after the one that varies fastest in storage. */
static inline int sec_axis_in_storage_order(int rank, bool is_column_major, int place) {
    return is_column_major ? place : rank - 1 - place;
}

#endif
