/* Makes each call of a kernel in a child process, from which only its tensors and its workspace come back. Whatever
 * else the kernel writes to is lost with the child, so it cannot damage the checker. */
#ifndef SEC_RUN_CHECK_QUARANTINE_H
#define SEC_RUN_CHECK_QUARANTINE_H

#include <secant/kernel.h>

/* Replaces the forward and backward functions of a kernel on host memory. A process can do that to one kernel at a
 * time. A call returns an error code if its child does not finish. */
void sec_quarantine(secant_kernel *kernel);

#endif
