/* Adds to a diagnosis what can be learned from which shapes and layouts fail, and which pass. */
#ifndef SEC_VERIFY_FAILING_SHAPES_H
#define SEC_VERIFY_FAILING_SHAPES_H

#include "verify/rerun.h"

/* Varies the dimensions of `larger`, a failing case that was shrunk to `smallest` or is that case. If the failure came
 * in a layout that is not packed, it tries the packed one instead. */
void sec_study_failing_shapes(sec_rerunner *rerunner, const sec_case *larger, const sec_case *smallest,
                              sec_finding *finding);

#endif
