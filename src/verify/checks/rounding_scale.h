/* The rounding scale of an output element is the magnitude at which a correct kernel may round it. That can be far
 * larger than the element itself: 1 + erf(x) is tiny for a very negative x, but is rounded as a number near 1. */
#ifndef SEC_VERIFY_CHECKS_ROUNDING_SCALE_H
#define SEC_VERIFY_CHECKS_ROUNDING_SCALE_H

#include "verify/exec/case_run.h"

/* Returns the largest rounding scale that is allowed for: the largest magnitude of an input, and at least 1. */
double sec_largest_rounding_scale(const sec_case_run *run);

/* Raises each array of `scales->out` that is not NULL to the largest magnitudes that its output takes at a few related
 * inputs. It leaves the harness with the case's own inputs. */
int sec_measure_rounding_scales(sec_case_run *run, sec_harness *harness, const sec_arrays *scales);

#endif
