/* Goes on with further cases after a sweep that has passed, for as long as the user asked. */
#ifndef SEC_VERIFY_BUDGET_H
#define SEC_VERIFY_BUDGET_H

#include "verify/case_sequence.h"
#include "verify/verdict.h"

/* `start` is when the sweep began, by sec_now. The cases are added to the result's counts, and a failure or an error
 * takes the place of its verdict. */
void sec_spend_budget(sec_case_sequence *sequence, double start, sec_kernel_result *result);

#endif
