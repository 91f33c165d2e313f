/* Functions whose gradient is rightly zero: those that do not depend on an input, and staircases such as floor.
 * Finite differences show no slope for them, but nor do they for a slope that is hidden by the outputs' rounding. */
#ifndef SEC_VERIFY_GRADIENT_ZERO_GRADIENT_H
#define SEC_VERIFY_GRADIENT_ZERO_GRADIENT_H

#include "verify/gradient/function.h"

/* For an input in which no slope showed: finds out whether there really is none. For that, backward must give zeros or
 * mere noise for the upstream gradient, and no output may drift as the step grows. */
int sec_is_gradient_rightly_zero(sec_function *function, const double *upstream, bool *is_zero);

/* Finds out whether this is a stress case of a staircase, whose stairs may be too fine there to tell from a slope. A
 * staircase has a gradient of zero, here and on ordinary values, though its outputs do depend on the input. */
int sec_is_stressed_staircase(sec_function *function, bool *is_staircase);

#endif
