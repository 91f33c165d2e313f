/* After a kernel has failed by a small error, finds the declaration of precision with which it would pass. */
#ifndef SEC_VERIFY_FIT_PRECISION_H
#define SEC_VERIFY_FIT_PRECISION_H

#include "verify/run_case.h"
#include "verify/verdict.h"

/* Appends the declaration to the finding, if one fits. It has been tried on the case that failed, and on the largest of
 * the sweep's `cases` that is cheap to run. */
void sec_fit_precision(const sec_subject *subject, const sec_case *cases, int64_t count, const sec_runner *runner,
                       sec_kernel_result *result);

#endif
