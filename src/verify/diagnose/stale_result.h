/* The diagnosis of a kernel that answers from memory, or that does not read its arguments at all. */
#ifndef SEC_VERIFY_DIAGNOSE_STALE_RESULT_H
#define SEC_VERIFY_DIAGNOSE_STALE_RESULT_H

#include "verify/exec/case_run.h"

/* If a case is to explain a wrong value: calls the kernel on other arguments, and changes the diagnosis to `stale` if
 * a result keeps its bits. */
void sec_diagnose_stale_result(sec_case_run *run);

#endif
