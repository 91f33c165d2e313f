/* Finds a part of the upstream gradients that a backward pass ignores. Backward is linear in them, so if setting a part
 * to zero leaves a gradient as it was, that part is not being used. That is a fault only if the outputs to which the
 * part belongs depend on the input, which is tested too. */
#ifndef SEC_VERIFY_DIAGNOSE_IGNORED_UPSTREAM_H
#define SEC_VERIFY_DIAGNOSE_IGNORED_UPSTREAM_H

#include "verify/diagnose/probe.h"

/* Calls the kernel with parts of the upstream gradients set to zero, and changes the diagnosis of a wrong gradient if
 * one is ignored. */
void sec_find_ignored_upstream(sec_probe *probe, sec_finding *finding);

#endif
