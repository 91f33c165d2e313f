/* Calls on an emulated GPU, which knows the bounds of each tensor and reports a fault where it happens. */
#ifndef SEC_VERIFY_EXEC_EMULATION_H
#define SEC_VERIFY_EXEC_EMULATION_H

#include "verify/exec/call_buffers.h"

/* Gives each copy on the device an address of its own, with its name and whether a pass may write to it. Does nothing
 * on any other device, and neither do the next two. */
int sec_emulation_show_tensors(sec_call_buffers *buffers, sec_pass pass);

/* Has the emulator report to the subject's monitor, during a call of the kernel. */
void sec_emulation_begin_call(sec_call_buffers *buffers);

void sec_emulation_end_call(const sec_call_buffers *buffers);

/* Returns SEC_FOUND with a finding if the emulator has seen a fault in the latest call, fails if it has given up, and
 * otherwise returns 0. A call that broke a rule of CUDA's is a fault only if the kernel `has_failed`. */
int sec_emulation_verdict(const sec_monitor *monitor, bool has_failed, sec_finding *finding);

#endif
