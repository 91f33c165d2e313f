/* Saying how two tensors of numbers differ. */
#ifndef SEC_RUN_DIFF_EXPLAIN_H
#define SEC_RUN_DIFF_EXPLAIN_H

#include "run/diff/hypotheses.h"
#include "verify/compare/distance.h"
#include "verify/compare/finding.h"

/* Gives a finding, which starts as {0}, a diagnosis and its reason if the mismatches of a pair follow a clear pattern.
 * `distance` is the outcome of comparing the pair. */
void sec_diff_explain(const sec_diff_pair *pair, const sec_distance *distance, const sec_hypotheses *tested,
                      sec_finding *finding);

/* Whether A, with the order of its axes reversed, matches B. It says no for tensors too large to hold in memory. */
bool sec_diff_is_transposed(const sec_diff_pair *pair, const sec_tolerance *tolerance);

#endif
