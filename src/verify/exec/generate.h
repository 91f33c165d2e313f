/* The values that a test case runs on. */
#ifndef SEC_VERIFY_EXEC_GENERATE_H
#define SEC_VERIFY_EXEC_GENERATE_H

#include "verify/exec/case_run.h"

/* Fills `in` and `dout` with values of a kind, or with those that the user gave, each rounded to its tensor's dtype.
 * Every kind is made from the same normal numbers for the case's seed, so a check can move smoothly between kinds. */
void sec_generate_arguments(const sec_case_run *run, sec_value_kind kind, const sec_arrays *arguments);

/* Returns the factor, a power of two, by which the case's kind of values makes upstream gradients tiny or scales them
 * up. It is 1 for the other kinds. */
double sec_upstream_factor(const sec_case_run *run);

#endif
