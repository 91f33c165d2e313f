/* Measures how many terms lie behind each element of a result, without seeing the function's code.
 *
 * A kernel may add them one by one, and so round far more than a reference that adds them pairwise or in a wider type.
 * If a fraction p of the arguments' elements is moved, an element that depends on n of them stays as it was with a
 * probability of exp(-p n). */
#ifndef SEC_VERIFY_CHECKS_SUM_LENGTH_H
#define SEC_VERIFY_CHECKS_SUM_LENGTH_H

#include "verify/exec/case_run.h"

/* Returns the length that a sum in a result is unlikely to exceed, from the shapes alone: the longest axis of an
 * argument, or the elements that the case has for each element of the result. */
double sec_most_terms(const sec_case_run *run, const sec_operand *result);

typedef struct {
    const sec_case_run *run;
    sec_harness *harness;
    sec_operands results;
    const sec_arrays *arguments;
    const sec_arrays *unmoved; /* the harness's results for those */
    const sec_arrays *scratch; /* working memory for the arguments and the results */
} sec_sum_search;

/* Sets terms[k] for the k-th of the results. It is 0 where the sums are too short to matter. */
int sec_measure_sum_lengths(const sec_sum_search *search, double *terms);

#endif
