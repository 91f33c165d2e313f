/* The sweep: the list of test cases that a kernel is tried on. It is the same for the same seed. */
#ifndef SEC_VERIFY_CASE_SWEEP_H
#define SEC_VERIFY_CASE_SWEEP_H

#include "verify/case/constraints.h"
#include "verify/case/subject.h"

/* Lists the cases, which the caller frees. The first has ordinary values, and dimensions that differ from each other.
 * Returns SEC_UNSUPPORTED if the constraints ask for what the kernel does not promise. */
int sec_sweep(const sec_subject *subject, const sec_constraints *constraints, sec_case **cases, int64_t *count);

/* Returns the shape and the attributes of the first case, which need not be valid. */
sec_case sec_first_case(const sec_subject *subject, const sec_constraints *constraints);

/* Returns a case that is large enough to time, with any dimensions and attributes that the user fixed. */
sec_case sec_timing_case(const sec_subject *subject, const sec_constraints *constraints);

#endif
