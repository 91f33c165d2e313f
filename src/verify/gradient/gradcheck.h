/* The gradient check: holds a kernel's backward pass against finite differences of its forward pass. Start here to see
 * how a gradient is judged. For each input in turn:
 *
 *   1. function.h          views the kernel as a function of that input alone.
 *   2. step_search.h       finds how far to move it.
 *   3. direction_set.h     moves all its elements at once in a few random directions. stencil.h gives each output
 *                          element a slope and an error bar, and allowance.h widens that for what rounding may hide.
 *   4. directional_test.h  holds the backward pass against those slopes, and score.h counts the standard deviations.
 *   5. confirm.h           repeats a suspicious test with more care. Only that can fail the kernel.
 *   6. locate.h            finds the wrong elements after a failure.
 *
 * Steps 3 to 6 are repeated by the passes in gradcheck.c, each of which covers a blind spot of the main one.
 * limit.h then says what kept them from being sharper. The numbers that all this depends on are in checks/thresholds.h.
 *
 * The words that these files use:
 *
 *   pass            one way of testing an input: the main one, or a row of the table in gradcheck.c
 *   roughness       the part of an output's values along a direction that a polynomial of degree 4 does not explain
 *   rough, usable   an output with too much roughness to have a slope; any other
 *   clean           an output whose error bar is no more than rounding explains
 *   rounding scale  the magnitude at which an output is rounded, which is larger than its value if terms cancel in it
 *   gap             how far backward is from the slopes, in standard deviations
 *   signal          how far a gradient of zero would be from them, in the same unit
 *   spread          how far backward would be from them if each element were off by its own size, at random
 *   coverage        the fraction of the outputs that a test gave any weight
 *   resolution      the relative error that would just have failed: the limit on the gap, over the spread
 *   stress case     a test case with any other values than ordinary ones
 */
#ifndef SEC_VERIFY_GRADIENT_GRADCHECK_H
#define SEC_VERIFY_GRADIENT_GRADCHECK_H

#include "verify/exec/case_run.h"

/* Checks the gradient of every input that has one, and records how sharply. The case's values must hold the kernel's
 * results. */
int sec_check_gradients(sec_case_run *run);

#endif
