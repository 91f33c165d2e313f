/* What a check hands to the diagnosis. */
#ifndef SEC_VERIFY_DIAGNOSE_WRONG_RESULT_H
#define SEC_VERIFY_DIAGNOSE_WRONG_RESULT_H

#include "verify/exec/case_run.h"

typedef struct {
    const sec_operand *operand; /* an output, or an input's gradient */
    const double *got;
    const double *expected;
    const double *bound;         /* infinite where the expected value is not known */
    const sec_arrays *arguments; /* what the kernel was given; an upstream gradient that is NULL was zero */
} sec_wrong_result;

#endif
