/* What running one test case showed. It is plain data, so that a worker process can hand it to its parent. */
#ifndef SEC_VERIFY_CASE_CASE_RESULT_H
#define SEC_VERIFY_CASE_CASE_RESULT_H

#include "core/result.h"
#include "ops/signature.h"
#include "verify/compare/finding.h"

/* What keeps a check of a result from being sharper. A verdict names it when the check is blunt, or shows nothing. */
typedef enum {
    SEC_LIMITED_BY_DTYPE,           /* nothing but the rounding of the tensors */
    SEC_LIMITED_BY_CONDITIONING,    /* a rounding of the inputs moves the result far more */
    SEC_LIMITED_BY_ROUNDING,        /* long sums, or intermediate values that cancel */
    SEC_LIMITED_BY_OVERFLOW,        /* the result is at or beyond the largest number of its dtype */
    SEC_LIMITED_BY_UNDERFLOW,       /* the result is below the normal numbers of its dtype */
    SEC_LIMITED_BY_REFERENCE,       /* the reference gives NaN or Inf */
    SEC_LIMITED_BY_NONFINITE,       /* the kernel gives NaN or Inf, perhaps rightly */
    SEC_LIMITED_BY_TIES,            /* elements of the input are equal, or nearly */
    SEC_LIMITED_BY_STRANGE_INTEGER, /* an integer at a tie has a value that no perturbed run gave it */
    SEC_LIMITED_BY_LONG_INTEGER,    /* an integer has more bits than a double */
    SEC_LIMITED_BY_KINKS,           /* the function has a kink or a jump at the inputs */
    SEC_LIMITED_BY_NOISY_OUTPUT,    /* the kernel's outputs are far noisier than their dtype */
    SEC_LIMITED_BY_HIDDEN_SLOPE,    /* the outputs move by little more than their own rounding */
    SEC_LIMITS
} sec_limit;

/* How sharply one output, or one input's gradient, was checked: its resolution, or why it has none. */
typedef struct {
    double resolution; /* the relative error that would just have failed; infinite if no error would have */
    sec_limit limit;
    bool is_rightly_zero;     /* it is zero and should be, so that it has no relative error */
    double error_at_zero;     /* then the error that would just have failed, over the largest input; 0 if not known */
    bool is_absent;           /* results were computed elsewhere, and this one was not among them */
    double allowed_norm;      /* against a reference: the L2 norm of the largest error that could pass */
    double avoidable_error;   /* its relative error, if that passes only as the rounding of a formula; otherwise 0 */
    int64_t tied_elements;    /* that passed only because the kernel may break ties in its own way */
    bool is_summed_over_ties; /* the resolution is only that of the sums of a gradient over equal elements */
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
