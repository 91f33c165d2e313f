/* The cases that follow the sweep under --budget. There is no end to them. */
#ifndef SEC_VERIFY_CASE_FURTHER_CASES_H
#define SEC_VERIFY_CASE_FURTHER_CASES_H

#include "verify/case/constraints.h"
#include "verify/case/subject.h"

/* Makes the case with a number, cut down to at most a cost in the units of sec_case_cost. The numbers follow on from
 * the sweep's. Returns whether there is a case of that number. */
bool sec_further_case(const sec_subject *subject, const sec_constraints *constraints, int64_t number, double most_cost,
                      sec_case *test_case);

#endif
