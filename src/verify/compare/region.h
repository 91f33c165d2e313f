/* Patterns in which one region of a tensor is wrong and the rest is right.
 * Each function that takes a finding returns whether its pattern fits, and if so gives the finding that diagnosis. */
#ifndef SEC_VERIFY_COMPARE_REGION_H
#define SEC_VERIFY_COMPARE_REGION_H

#include "verify/compare/comparison.h"
#include "verify/compare/finding.h"

/* Looks for gates of a recurrent layer that are wrong while its other gates are right, or that are in a wrong order. */
bool sec_find_wrong_gates(const sec_comparison *comparison, const sec_element_counts *counts, sec_finding *finding);

/* Looks for a run of wrong steps along an axis that is shown to be time. */
bool sec_find_wrong_time_steps(const sec_comparison *comparison, const sec_element_counts *counts,
                               sec_finding *finding);

/* Looks for a wrong end of an axis or of the whole tensor, as from a vector loop that drops its remainder. */
bool sec_find_wrong_tail(const sec_comparison *comparison, const sec_element_counts *counts, sec_finding *finding);

#endif
