/* Comparing the contents of two tensors. */
#ifndef SEC_RUN_DIFF_VALUES_H
#define SEC_RUN_DIFF_VALUES_H

#include "run/diff/pair.h"
#include "run/diff/tally.h"
#include "verify/compare/distance.h"

/* Compares the shapes, the types and the values of a complete pair of tensors. Puts what it finds into `result`, and
 * returns that with its verdict and its rank. */
sec_ranked_result sec_diff_values(const sec_diff_pair *pair, const sec_tolerance *tolerance, sec_result *result,
                                  sec_tally *tally);

#endif
