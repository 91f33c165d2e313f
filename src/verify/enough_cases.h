/* Turns a pass into an inconclusive check if too little ran. */
#ifndef SEC_VERIFY_ENOUGH_CASES_H
#define SEC_VERIFY_ENOUGH_CASES_H

#include "verify/verdict.h"

/* For a kernel with unstated limits: demands that it served several shapes, and not only a trace of the cases. */
void sec_demand_served_cases(const sec_case *cases, const sec_case_result *results, int64_t count,
                             sec_kernel_result *result);

/* For a check that had no time for an essential case. */
void sec_report_too_slow(sec_kernel_result *result);

#endif
