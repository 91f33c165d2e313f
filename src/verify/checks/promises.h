/* The further promises that a kernel makes in its flags and its signature: that backward accumulates, that NaN
 * propagates, and that padding past a sequence's length is ignored. */
#ifndef SEC_VERIFY_CHECKS_PROMISES_H
#define SEC_VERIFY_CHECKS_PROMISES_H

#include "verify/exec/case_run.h"

/* Tests each promise that the kernel makes. The case's values must hold the kernel's results. */
int sec_check_promises(sec_case_run *run);

#endif
