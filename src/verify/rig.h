/* A rig runs one kernel at one case. It owns the buffers, and takes and gives row-major doubles. */
#ifndef SEC_VERIFY_RIG_H
#define SEC_VERIFY_RIG_H

#include "device/launch.h"
#include "verify/buffer.h"
#include "verify/case.h"

/* What results hold before a call. With ZEROS the canaries are finite; otherwise they are NaN. */
typedef enum { SEC_POISON, SEC_FILL_ZEROS, SEC_FILL_ONES } sec_fill;

typedef struct sec_rig {
    const sec_subject *subject;
    sec_outcome *outcome;
    sec_launch launch;
    int inputs, tensors, buffers;
    bool is_reference, differentiates;
    sec_fill fill;
    bool careful;         /* after each call, look at all that it was not to touch */
    double *const *start; /* what an accumulating backward is to add to; NULL for zeros */
    const double **input; /* the last values set, since a call in place uses them up */
    sec_buffer *buffer;   /* the values, the gradients, the rows, then the workspace */
    secant_tensor workspace;
    double seconds[2]; /* of the latest forward and backward, without any copies */
    sec_fence fence;
    sec_memory memory; /* of the mirrors */
    sec_pool pool;
} sec_rig;

/* `kernel` is the subject's own or one of its references. A rig is closed even if opening it failed. */
int sec_rig_open(sec_rig *rig, const sec_subject *subject, const secant_kernel *kernel, const sec_case *at,
                 sec_outcome *outcome);
void sec_rig_close(sec_rig *rig);

/* Sets argument k; NULL is zeros. The values of an input that is updated in place must outlive the next forward. */
void sec_rig_set(sec_rig *rig, int k, const double *values);
int sec_rig_forward(sec_rig *rig);
int sec_rig_backward(sec_rig *rig);
int sec_rig_get(sec_rig *rig, int k, double *values);

/* Sets every argument, runs forward and any backward, and gets each result that has an array. */
int sec_rig_run(sec_rig *rig, double *const *arguments, double *const *results);

/* Fills in a finding if a faulting address lies in a guard page. */
bool sec_rig_explain_fault(const sec_rig *rig, const void *address, sec_finding *finding);

/* For the rig's two files. The first points outputs in place, and the call's workspace, at their buffers. */
void sec_rig_share_partners(sec_rig *rig);
bool sec_rig_may_write(const sec_rig *rig, int buffer, bool backward);
int sec_rig_launch(sec_rig *rig, bool backward);
int sec_rig_call_mirrored(sec_rig *rig, bool backward);

#endif
