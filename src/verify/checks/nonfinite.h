/* Judges a NaN or Inf in a result when there is no reference to ask. The function may really have one there, as at a
 * pole or a true overflow. It is spurious, and a finding, if the function is moderate all around it. */
#ifndef SEC_VERIFY_CHECKS_NONFINITE_H
#define SEC_VERIFY_CHECKS_NONFINITE_H

#include "verify/exec/case_run.h"

/* Examines the first element of the kernel's results that is not finite. If that is a true overflow, it goes on to the
 * next result. */
int sec_check_nonfinite(sec_case_run *run);

#endif
