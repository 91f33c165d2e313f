/* Patterns in which a tensor holds the right values in the wrong places.
 * Each function returns whether its pattern fits, and if so gives the finding that diagnosis. */
#ifndef SEC_VERIFY_COMPARE_REARRANGEMENT_H
#define SEC_VERIFY_COMPARE_REARRANGEMENT_H

#include "verify/compare/comparison.h"
#include "verify/compare/finding.h"

/* Looks for two neighbouring axes that are swapped. */
bool sec_find_transposition(const sec_comparison *comparison, sec_finding *finding);

/* Looks for values that are shifted by a few places along an axis. */
bool sec_find_shift(const sec_comparison *comparison, sec_finding *finding);

/* Looks for a wrong order of the equal blocks into which an axis is divided, such as an LSTM's gates. */
bool sec_find_permutation(const sec_comparison *comparison, int axis, int blocks, sec_finding *finding);

#endif
