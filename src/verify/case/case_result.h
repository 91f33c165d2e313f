/* What running one test case showed. It is plain data, so that a worker process can hand it to its parent. */
#ifndef SEC_VERIFY_CASE_CASE_RESULT_H
#define SEC_VERIFY_CASE_CASE_RESULT_H

#include "core/result.h"
#include "ops/signature.h"
#include "verify/compare/finding.h"

/* How sharply one output, or one input's gradient, was checked: its resolution, or why it has none. */
typedef struct {
    double resolution;    /* the relative error that would just have failed; infinite if no error would have */
    bool is_rightly_zero; /* it is zero and should be, so that it has no relative error */
    bool is_absent;       /* results were computed elsewhere, and this one was not among them */
    double allowed_norm;  /* against a reference: the L2 norm of the largest error that could pass */
} sec_sharpness;

typedef struct {
    double forward;
    double backward;
} sec_pass_seconds;

typedef struct {
    sec_verdict verdict; /* SEC_PASS only says that nothing was found; `out` and `din` say how much that is worth */
    sec_finding finding; /* its `what` also holds the reason for a skip or an error */

    sec_sharpness out[SEC_MAX_TENSORS];
    sec_sharpness din[SEC_MAX_TENSORS];
    double bound_fraction; /* the largest fraction of a bound that an error used; above 1 is a failure */

    int64_t forwards; /* calls of the kernel */
    int64_t backwards;
    sec_pass_seconds kernel_seconds; /* these two are for SEC_TIME_CASE */
    sec_pass_seconds baseline_seconds;
} sec_case_result;

#endif
