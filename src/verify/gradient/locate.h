/* Turns a failed directional test into a finding. That test moves all elements of x at once, so it cannot say which
 * elements of the gradient are wrong. This finds them, with as many calls as the check can afford. */
#ifndef SEC_VERIFY_GRADIENT_LOCATE_H
#define SEC_VERIFY_GRADIENT_LOCATE_H

#include "verify/gradient/directional_test.h"

/* Fills in the case's finding, and returns SEC_FOUND. The plan and score must be those of the test's latest run.
 * Elements are located only if the test case asks for an explanation. */
int sec_report_gradient_mismatch(sec_directional_test *test, const sec_test_plan *plan, const sec_score *score);

/* Does the same for a backward pass that was found not to be linear in its upstream gradient. */
int sec_report_nonlinear_gradient(sec_directional_test *test, const sec_test_plan *plan, const sec_score *score);

#endif
