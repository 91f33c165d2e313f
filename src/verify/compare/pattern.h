/* The pattern finder: names the way in which a tensor differs from what it should be. It gives a failure its diagnosis,
 * and has no part in the verdict. */
#ifndef SEC_VERIFY_COMPARE_PATTERN_H
#define SEC_VERIFY_COMPARE_PATTERN_H

#include "verify/compare/comparison.h"
#include "verify/compare/factor.h"
#include "verify/compare/finding.h"

typedef struct {
    sec_element_counts counts;
    bool is_slight;    /* the error is small and widespread, as that of rounding or of an approximation is */
    sec_factor factor; /* one may fit even if too few elements support it to make it the diagnosis */
} sec_pattern_summary;

/* Gives a finding its worst element, and the first pattern that fits as its diagnosis. */
sec_pattern_summary sec_find_pattern(const sec_comparison *comparison, sec_finding *finding);

/* Returns the L2 norm of the error over that of the expected values, among the elements that are known. If that
 * is below one rounding, a few huge elements make up both norms, and each element is weighed by its bound instead. */
double sec_relative_error(const sec_comparison *comparison);

#endif
