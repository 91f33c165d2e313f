/* The memory of one tensor under test: canaries at both ends and in any gaps, and a guard page beyond each end. */
#ifndef SEC_VERIFY_EXEC_GUARDED_BUFFER_H
#define SEC_VERIFY_EXEC_GUARDED_BUFFER_H

#include "core/tensor.h"

typedef struct {
    secant_tensor *tensor; /* NULL if the buffer is not in use */
    char *begin, *end;     /* all that may be touched without a fault */
    char *snapshot;
    char *mirror; /* the same bytes on a device, which the buffer does not own */
    bool guarded;
} sec_buffer;

/* A device has no guard pages, so a buffer for one has wide red zones of canaries in their place. */
typedef enum { SEC_BARE, SEC_GUARD_PAGES, SEC_RED_ZONES } sec_fence;

/* Sets tensor->data, `shift` elements past a 64-byte boundary. */
int sec_buffer_open(sec_buffer *buffer, secant_tensor *tensor, int shift, sec_fence fence);
void sec_buffer_close(sec_buffer *buffer);

/* Sets each byte of the elements, or each byte of everything else. */
void sec_buffer_fill(const sec_buffer *buffer, int byte);
void sec_buffer_surround(const sec_buffer *buffer, int byte);

int sec_buffer_snapshot(sec_buffer *buffer);

/* The row-major position of the first element that differs from the snapshot, or -1. */
int64_t sec_buffer_changed(const sec_buffer *buffer);

/* The first byte outside the elements that differs from the snapshot, or NULL. This spoils the snapshot. */
const char *sec_buffer_trespass(const sec_buffer *buffer);

/* Whether an address lies in the buffer's guard pages. */
bool sec_buffer_guards(const sec_buffer *buffer, const void *address);

/* Appends where an address outside the elements lies, as "3 elements past the end of". */
void sec_buffer_place(const sec_buffer *buffer, const void *address, char *text, size_t size);

#endif
