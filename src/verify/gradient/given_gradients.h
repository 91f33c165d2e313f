/* Judges the gradients in a case's values without calling the kernel, where the reference has no backward pass. Along
 * random directions d,
 *
 *     gradient . d = dy . (y(x + d) - y(x - d)) / 2
 *
 * with y from the reference in f64. There is only the one dy, and no kernel whose noise could be measured, so this is
 * coarser than the other checks of a gradient. */
#ifndef SEC_VERIFY_GRADIENT_GIVEN_GRADIENTS_H
#define SEC_VERIFY_GRADIENT_GIVEN_GRADIENTS_H

#include "verify/exec/case_run.h"

/* The outputs must have been judged. */
int sec_check_given_gradients(sec_case_run *run);

#endif
