/* After a failure: finds the smallest shape that still shows it, and the best diagnosis. */
#ifndef SEC_VERIFY_SHRINK_H
#define SEC_VERIFY_SHRINK_H

#include "verify/case/constraints.h"
#include "verify/run_case.h"
#include "verify/verdict.h"

/* Starts from the result's `failed` case, and updates its `smallest` and its finding. Fixed dimensions stay as they
 * are. */
void sec_shrink(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
                sec_kernel_result *result);

#endif
