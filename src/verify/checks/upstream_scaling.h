/* Tests that  backward(c dy) = c backward(dy)  for a tiny or a huge power of two c. Finite differences choose upstream
 * gradients of their own, so they cannot see a backward pass that drops tiny ones or clamps large ones. */
#ifndef SEC_VERIFY_CHECKS_UPSTREAM_SCALING_H
#define SEC_VERIFY_CHECKS_UPSTREAM_SCALING_H

#include "verify/exec/case_run.h"

/* It does nothing unless the case's kind of values scales its upstream gradients. */
int sec_check_upstream_scaling(sec_case_run *run);

#endif
