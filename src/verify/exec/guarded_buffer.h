/* The memory of one tensor under test. The bytes around its elements, and in any gaps between them, are canaries: they
 * hold a known value, so that a stray write or read shows. */
#ifndef SEC_VERIFY_EXEC_GUARDED_BUFFER_H
#define SEC_VERIFY_EXEC_GUARDED_BUFFER_H

#include "core/tensor.h"

typedef enum {
    SEC_UNGUARDED,   /* for references, which are trusted */
    SEC_GUARD_PAGES, /* pages that fault when touched lie beyond each end */
    SEC_RED_ZONES    /* wide bands of canaries lie at each end, since a GPU has no guard pages */
} sec_guard;

typedef struct {
    secant_tensor *tensor; /* NULL if the buffer is not in use */
    sec_guard guard;
    char *begin; /* the elements and the canaries lie from here */
    char *end;
    char *elements; /* the tensor's data on the host */
    char *snapshot; /* a copy of all the bytes, from before a call */
    char *original; /* for an argument that the kernel may overwrite: a copy of all the bytes, as they were set */
} sec_guarded_buffer;

/* Allocates a tensor's memory and sets its data pointer, `misalignment` elements past the start of a cache line.
 * A buffer is closed even if opening it failed. */
int sec_buffer_open(sec_guarded_buffer *buffer, secant_tensor *tensor, int misalignment, sec_guard guard);

void sec_buffer_close(sec_guarded_buffer *buffer);

/* Returns the bytes of the elements and the canaries together. */
static inline size_t sec_buffer_size(const sec_guarded_buffer *buffer) {
    return (size_t)(buffer->end - buffer->begin);
}

/* Sets every byte of the elements. */
void sec_buffer_fill_elements(const sec_guarded_buffer *buffer, int byte);

/* Sets every byte of the canaries. In a tensor with gaps this overwrites the elements too, so it must come first. */
void sec_buffer_fill_canaries(const sec_guarded_buffer *buffer, int byte);

/* Copies all the bytes, for the next two functions to compare with. */
int sec_buffer_take_snapshot(sec_guarded_buffer *buffer);

/* Returns whether an element differs from the snapshot, and gives the row-major position of the first that does. */
bool sec_buffer_find_changed_element(const sec_guarded_buffer *buffer, int64_t *position);

/* Returns the first canary that differs from the snapshot, or NULL. It updates the elements in the snapshot. */
const char *sec_buffer_find_changed_canary(const sec_guarded_buffer *buffer);

/* Returns the first canary of a contiguous tensor that is not that byte, or NULL. It needs no snapshot. */
const char *sec_buffer_find_other_canary(const sec_guarded_buffer *buffer, int byte);

/* Returns whether an address lies in the buffer's guard pages. */
bool sec_buffer_guards(const sec_guarded_buffer *buffer, const void *address);

/* Appends where an address outside the elements lies, such as "3 elements past the end of". */
void sec_buffer_describe_address(const sec_guarded_buffer *buffer, const void *address, char *text, size_t size);

#endif
