/* Finds a part of the upstream gradients that a backward pass ignores. Backward is linear in them, so if setting a part
 * to zero leaves a gradient as it was, that part is not being used. */
#ifndef SEC_VERIFY_DIAGNOSE_IGNORED_UPSTREAM_H
#define SEC_VERIFY_DIAGNOSE_IGNORED_UPSTREAM_H

#include "verify/exec/case_run.h"

/* Calls the kernel with parts of the upstream gradients in `arguments` set to zero, and changes the diagnosis if one is
 * ignored. `got` is the wrong gradient `din` that the kernel gave for those arguments. */
void sec_find_ignored_upstream(sec_case_run *run, const sec_operand *din, const double *got,
                               const sec_arrays *arguments, sec_finding *finding);

#endif
