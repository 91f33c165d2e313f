/* A slice of a tensor in a file, and its values as text. */
#ifndef SEC_RUN_INSPECT_TENSOR_VIEW_H
#define SEC_RUN_INSPECT_TENSOR_VIEW_H

#include "store/slice.h"

#include <stdio.h>

typedef struct {
    sec_cursor cursor;
    sec_slice slice;
} sec_tensor_view;

typedef enum {
    SEC_VIEW_ABBREVIATED, /* nested lists as NumPy prints them, with "..." for the middle of a large view's axes */
    SEC_VIEW_FULL,        /* the same with every value */
    SEC_VIEW_CSV,
    SEC_VIEW_JSON /* nested lists; for numbers only */
} sec_view_style;

/* Is given consecutive elements of a view of `entry`: numbers, or pointers to texts if it has no dtype. */
typedef void (*sec_view_visitor)(void *context, const sec_entry *entry, const void *elements, int64_t count);

/* Writes the shape of a view, and returns its rank. An axis that is indexed with a single number is dropped. */
int sec_view_shape(const sec_tensor_view *view, int64_t *shape);

/* Reads `count` elements from the row-major position `first` in a view, and gives them to `visit` in pieces. */
int sec_view_read(sec_tensor_view *view, int64_t first, int64_t count, sec_view_visitor visit, void *context);

/* Prints the values of a view, with no line break at the end. */
int sec_view_print(sec_tensor_view *view, sec_view_style style, FILE *out);

#endif
