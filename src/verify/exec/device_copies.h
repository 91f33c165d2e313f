/* Copies of a call's buffers on a device that has memory of its own. Each buffer goes there whole, with its red zones,
 * before a call and comes back after it, so that the rest of the checker sees host memory only.
 *
 * A check makes tens of thousands of small calls. So the copies lie side by side in one allocation, and each way takes
 * one transfer, through pinned memory. */
#ifndef SEC_VERIFY_EXEC_DEVICE_COPIES_H
#define SEC_VERIFY_EXEC_DEVICE_COPIES_H

#include "verify/exec/call_buffers.h"

typedef enum {
    SEC_COPY_NEEDED, /* only what the pass reads, or may write; the workspace stays on the device */
    SEC_COPY_ALL     /* everything, so that a stray write can be found on the host */
} sec_copy_scope;

/* It starts as {.memory.device = ...}, and is allocated at its first use. */
typedef struct {
    sec_memory memory;
    char *on_device;
    char *staging; /* as large; NULL if that would be much memory, and each buffer is transferred by itself */
} sec_device_copies;

/* Enqueues the copying of buffers to the device before a pass. */
int sec_copy_to_device(sec_call_buffers *buffers, sec_device_copies *copies, sec_pass pass, sec_copy_scope scope);

/* Waits for a pass, and copies buffers back to the host. */
int sec_copy_from_device(sec_call_buffers *buffers, const sec_device_copies *copies, sec_pass pass,
                         sec_copy_scope scope);

#endif
