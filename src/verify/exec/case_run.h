/* A trial is a case in progress. Each check is one function on it, which returns SEC_FOUND at a finding. */
#ifndef SEC_VERIFY_EXEC_CASE_RUN_H
#define SEC_VERIFY_EXEC_CASE_RUN_H

#include "core/random.h"
#include "verify/compare/pattern.h"
#include "verify/exec/harness.h"

typedef struct sec_case_run {
    const sec_subject *subject;
    const sec_case *at;
    const sec_spec *spec;
    sec_case_result *outcome;
    sec_finding *finding;
    int inputs, tensors;
    secant_tensor *shape; /* packed, in the kernel's dtypes */
    int64_t count[SEC_MAX_TENSORS], elements;
    sec_arrays argument, result;
    bool has_results;    /* false while `keep` is called ahead of the kernel */
    sec_arrays expected; /* what a failing result was held against, as far as it is known */
    sec_harness rig;         /* not open when the results were computed elsewhere */
    sec_random *random;
    sec_pool pool;
} sec_case_run;

/* New arrays, wherever `like` has one; a copy also takes their values. */
int sec_trial_arrays(sec_case_run *trial, sec_pool *pool, double *const *like, double **arrays);
int sec_trial_copy(sec_case_run *trial, sec_pool *pool, double *const *from, double **arrays);

/* The relative rounding that honest code may commit on tensor k. */
double sec_trial_eps(const sec_case_run *trial, int k);

/* The size below which honest code may lose a value of tensor k altogether. */
double sec_trial_underflow(const sec_case_run *trial, int k);

/* "the gradient of x" or "y", for result k. The text lasts as long as the trial. */
const char *sec_trial_name(sec_case_run *trial, int k);

/* The index along `axis` of a row-major position in tensor k. */
int64_t sec_trial_coordinate(const sec_case_run *trial, int k, int axis, int64_t position);

/* How large each output element can get near these inputs, which is the scale at which honest code rounds it.
 * Returns the largest size that is allowed for in `cap`. */
int sec_trial_levels(sec_case_run *trial, sec_harness *rig, double *const *level, double *cap);

/* values.c */
void sec_make_arguments(const sec_case_run *trial, sec_values kind, double *const *arguments);

/* contract.c. The first also fills in the results. */
int sec_check_memory(sec_case_run *trial);
int sec_check_promises(sec_case_run *trial);

/* nonfinite.c: for subjects with no reference. */
int sec_check_finite(sec_case_run *trial);

/* bound.c: against the subject's reference, and a strided or unaligned run against a packed one. */
int sec_check_reference(sec_case_run *trial);
int sec_check_layout(sec_case_run *trial);

/* timing.c */
int sec_time_kernel(sec_case_run *trial);

/* differences.c */
int sec_check_differences(sec_case_run *trial);

/* explain.c: weighs a wrong result against the finding so far, and keeps the more telling one. */
int sec_explain(sec_case_run *trial, int k, const double *got, const double *expected, const double *bound,
                double *const *upstream);

#endif
