/* The whole check of one kernel, and the top of the checker: it lists the cases (case/sweep.h), runs each (run_case.h),
 * reaches a verdict (verdict.h), shrinks a failure (shrink.h), and looks for more (further_faults.h). */
#ifndef SEC_VERIFY_CHECK_H
#define SEC_VERIFY_CHECK_H

#include "verify/case/constraints.h"
#include "verify/run_case.h"
#include "verify/verdict.h"

/* `runner` may be NULL, to run the cases in this process. */
void sec_check(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
               sec_kernel_result *result);

/* Judges results that were computed elsewhere, which make one case. The runner is to call sec_judge_case. */
void sec_check_computed(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
                        sec_kernel_result *result);

#endif
