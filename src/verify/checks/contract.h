/* The contract that every kernel keeps: it writes all of its results and nothing else, and they depend only on its
 * arguments, so that it gives the same results every time. */
#ifndef SEC_VERIFY_CHECKS_CONTRACT_H
#define SEC_VERIFY_CHECKS_CONTRACT_H

#include "verify/exec/case_run.h"

/* Calls the kernel several times, on memory that is filled differently, and compares the results. It leaves the results
 * of the first call in the case's values, where all later checks find them. */
int sec_check_contract(sec_case_run *run);

/* Checks only that the kernel gives the same results every time, with more calls than sec_check_contract spends. */
int sec_check_repeatable(sec_case_run *run);

/* Returns how far a result of floats may differ between two runs of a kernel whose sums have no fixed order. */
double sec_scatter_bound(const sec_case_run *run, const sec_operand *result);

#endif
