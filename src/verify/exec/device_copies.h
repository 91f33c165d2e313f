/* Copies of a call's buffers on a device that has memory of its own. Each buffer goes there whole, with its red zones,
 * before a call and comes back after it, so that the rest of the checker sees host memory only. */
#ifndef SEC_VERIFY_EXEC_DEVICE_COPIES_H
#define SEC_VERIFY_EXEC_DEVICE_COPIES_H

#include "verify/exec/call_buffers.h"

typedef enum {
    SEC_COPY_NEEDED, /* only what the pass reads, or may write; the workspace stays on the device */
    SEC_COPY_ALL     /* everything, so that a stray write can be found on the host */
} sec_copy_scope;

/* Copies buffers to the device before a pass. Their copies are allocated from `memory` on first use. */
int sec_copy_to_device(sec_call_buffers *buffers, sec_memory *memory, sec_pass pass, sec_copy_scope scope);

/* Copies buffers back to the host after a pass. */
int sec_copy_from_device(sec_call_buffers *buffers, sec_pass pass, sec_copy_scope scope);

#endif
