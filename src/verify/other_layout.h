/* Judges a case whose tensors are not packed. Most kernels give the very bits that they give on packed tensors, which
 * one call shows. Another layout may also take another path, with sums in another order. */
#ifndef SEC_VERIFY_OTHER_LAYOUT_H
#define SEC_VERIFY_OTHER_LAYOUT_H

#include "verify/exec/case_run.h"

/* The case's values must hold the kernel's results. It records no resolution, since the packed cases give that. */
int sec_check_other_layout(sec_case_run *run);

#endif
