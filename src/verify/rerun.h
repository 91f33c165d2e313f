/* Runs variations of a case that has failed, and tells whether each fails in the same way. */
#ifndef SEC_VERIFY_RERUN_H
#define SEC_VERIFY_RERUN_H

#include "verify/case/constraints.h"
#include "verify/run_case.h"

typedef struct {
    const sec_signature *signature;
    const sec_constraints *constraints;
    const sec_runner *runner;
    sec_finding original;
    sec_case_result latest; /* of the latest run */
} sec_rerunner;

/* Returns a copy of a case with one dimension changed. */
static inline sec_case sec_case_with_dim(sec_case test_case, int dim, int64_t size) {
    test_case.dim[dim] = size;
    return test_case;
}

/* Returns whether a case passes. One that the signature or the kernel's limits do not allow neither passes nor
 * fails. */
bool sec_rerun_passes(sec_rerunner *rerunner, const sec_case *test_case);

/* Returns whether many calls on a case's arguments give different results. */
bool sec_rerun_varies(sec_rerunner *rerunner, sec_case test_case);

/* Returns whether a case fails in the way that the original did, so that a search does not wander to another fault. */
bool sec_rerun_fails_alike(sec_rerunner *rerunner, const sec_case *test_case);

#endif
