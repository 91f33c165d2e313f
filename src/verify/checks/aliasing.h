/* Tests a descriptor's `aliases`: a result must be as right when it shares the buffer of an argument as when it does
 * not. */
#ifndef SEC_VERIFY_CHECKS_ALIASING_H
#define SEC_VERIFY_CHECKS_ALIASING_H

#include "verify/exec/case_run.h"

/* The case's values must hold the kernel's usual results. */
int sec_check_aliasing(sec_case_run *run);

#endif
