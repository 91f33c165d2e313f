/* A rig runs one kernel at one case. It owns the buffers, and takes and gives row-major doubles. */
#ifndef SEC_VERIFY_EXEC_HARNESS_H
#define SEC_VERIFY_EXEC_HARNESS_H

#include "device/launch.h"
#include "verify/exec/guarded_buffer.h"
#include "verify/case/case.h"

/* What results hold before a call. With ZEROS the canaries are finite; otherwise they are NaN. */
typedef enum { SEC_POISON, SEC_FILL_ZEROS, SEC_FILL_ONES } sec_fill;

typedef struct sec_harness {
    const sec_subject *subject;
    sec_case_result *outcome;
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
} sec_harness;

/* `kernel` is the subject's own or one of its references. A rig is closed even if opening it failed. */
int sec_harness_open(sec_harness *rig, const sec_subject *subject, const secant_kernel *kernel, const sec_case *at,
                 sec_case_result *outcome);
void sec_harness_close(sec_harness *rig);

/* Sets argument k; NULL is zeros. The values of an input that is updated in place must outlive the next forward. */
void sec_harness_set(sec_harness *rig, int k, const double *values);
int sec_harness_forward(sec_harness *rig);
int sec_harness_backward(sec_harness *rig);
int sec_harness_get(sec_harness *rig, int k, double *values);

/* Sets every argument, runs forward and any backward, and gets each result that has an array. */
int sec_harness_run(sec_harness *rig, double *const *arguments, double *const *results);

/* Fills in a finding if a faulting address lies in a guard page. */
bool sec_harness_explain_fault(const sec_harness *rig, const void *address, sec_finding *finding);

/* For the rig's two files. The first points outputs in place, and the call's workspace, at their buffers. */
void sec_harness_share_partners(sec_harness *rig);
bool sec_harness_may_write(const sec_harness *rig, int buffer, bool backward);
int sec_harness_launch(sec_harness *rig, bool backward);
int sec_harness_call_mirrored(sec_harness *rig, bool backward);

#endif
