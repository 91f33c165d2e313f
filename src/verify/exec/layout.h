/* The strides and the alignment that each layout gives a tensor.
 * Both vary with `draw`, a random number for each tensor, so that a kernel cannot use one tensor's for another. */
#ifndef SEC_VERIFY_EXEC_LAYOUT_H
#define SEC_VERIFY_EXEC_LAYOUT_H

#include "verify/case/test_case.h"

/* Sets a tensor's strides. With `may_overlap`, some are 0, as the layouts `broadcast` and `expanded` have them. */
void sec_layout_set_strides(secant_tensor *tensor, sec_layout layout, uint64_t draw, bool may_overlap);

/* Returns how many elements past the start of a cache line a tensor begins. */
int sec_layout_misalignment(sec_layout layout, uint64_t draw);

#endif
