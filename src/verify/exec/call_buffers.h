/* All the memory that one kernel is called with, and what each of its passes may write there. */
#ifndef SEC_VERIFY_EXEC_CALL_BUFFERS_H
#define SEC_VERIFY_EXEC_CALL_BUFFERS_H

#include "device/launch.h"
#include "verify/case/subject.h"
#include "verify/case/test_case.h"
#include "verify/compare/finding.h"
#include "verify/exec/guarded_buffer.h"

/* Which field of secant_call a buffer is behind. */
typedef enum {
    SEC_IN_BUFFER,
    SEC_OUT_BUFFER,
    SEC_DIN_BUFFER,
    SEC_DOUT_BUFFER,
    SEC_ROWS_BUFFER,
    SEC_WORKSPACE_BUFFER
} sec_buffer_role;

typedef struct {
    sec_guarded_buffer memory;
    sec_buffer_role role;
    int tensor; /* its position in the signature; SEC_NO_TENSOR for the workspace */

    /* On a GPU: the same bytes, and the address at which a kernel finds the elements. */
    char *device_copy;
    void *device_elements;
} sec_call_buffer;

/* A buffer is not in use for a tensor that has no gradient, or for an output that is written in place of an input. */
typedef struct {
    const sec_subject *subject;
    sec_launch *launch;
    sec_guard guard;
    bool forgives_writes; /* the kernel is treated as if it had declared that it overwrites every argument */

    sec_call_buffer *all;
    int count;

    /* These point into `all`, and are numbered as in secant_call. */
    sec_call_buffer *in;
    sec_call_buffer *out;
    sec_call_buffer *din;
    sec_call_buffer *dout;
    sec_call_buffer *rows;
    sec_call_buffer *workspace;

    secant_tensor workspace_tensor;
} sec_call_buffers;

static inline bool sec_call_buffer_is_used(const sec_call_buffer *buffer) {
    return buffer->memory.tensor != NULL;
}

/* Returns whether a buffer has a tensor's values, and not its gradient. */
static inline bool sec_call_buffer_holds_values(const sec_call_buffer *buffer) {
    return buffer->role == SEC_IN_BUFFER || buffer->role == SEC_OUT_BUFFER;
}

/* Appends what reports call a buffer, such as "the gradient of x". */
void sec_call_buffer_name(const sec_call_buffers *buffers, const sec_call_buffer *buffer, char *text, size_t size);

/* Allocates the tensors of a launch in the case's layout, and their gradients if `has_backward` is set.
 * `subject`, `launch` and `guard` must be filled in. The buffers are closed even if opening them failed. */
int sec_call_buffers_open(sec_call_buffers *buffers, const sec_case *test_case, bool has_backward);

/* Allocates the workspace, whose size is known once the launch is prepared. */
int sec_call_buffers_add_workspace(sec_call_buffers *buffers);

void sec_call_buffers_close(sec_call_buffers *buffers);

typedef enum { SEC_HOST_MEMORY, SEC_DEVICE_MEMORY } sec_memory_side;

/* Points the launch's tensors and workspace at the buffers, or at their copies on the device. */
void sec_call_buffers_bind(sec_call_buffers *buffers, sec_memory_side side);

/* Returns whether the contract lets a pass write to a buffer's elements. */
bool sec_pass_may_write(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass);

/* Returns the buffer of a tensor or of its gradient. */
sec_call_buffer *sec_call_buffer_named(const sec_call_buffers *buffers, sec_buffer_name name);

/* Copies every buffer before a call. */
int sec_call_buffers_take_snapshots(sec_call_buffers *buffers);

/* Compares every buffer with its snapshot, and returns SEC_FOUND if the pass wrote where it may not. */
int sec_call_buffers_find_stray_write(const sec_call_buffers *buffers, sec_pass pass, sec_finding *finding);

/* Sets the canaries of every buffer to a byte. */
void sec_call_buffers_fill_canaries(const sec_call_buffers *buffers, int byte);

/* Returns SEC_FOUND if a canary is no longer that byte. It needs packed tensors, and no snapshots. */
int sec_call_buffers_find_overrun(const sec_call_buffers *buffers, int byte, sec_pass pass, sec_finding *finding);

/* Reports that a pass has changed the element at a position of an argument. Returns SEC_FOUND. */
int sec_call_buffers_report_modified(const sec_call_buffers *buffers, const sec_call_buffer *buffer, sec_pass pass,
                                     int64_t position, sec_finding *finding);

/* Returns whether the address of a segmentation fault lies in a guard page, and if so fills in the finding. */
bool sec_call_buffers_explain_fault(const sec_call_buffers *buffers, sec_pass pass, const void *address,
                                    sec_finding *finding);

#endif
