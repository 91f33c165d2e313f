/* Which checks a test case gets, and in which order. */
#ifndef SEC_VERIFY_CASE_CHECKS_H
#define SEC_VERIFY_CASE_CHECKS_H

#include "verify/exec/case_run.h"

/* Calls the kernel on the case run's arguments, and runs every check that applies. The harness must be open. */
int sec_run_checks(sec_case_run *run);

#endif
