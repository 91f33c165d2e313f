/* Times a kernel beside its baseline, the device's own kernel for the same op. */
#ifndef SEC_VERIFY_CHECKS_TIMING_H
#define SEC_VERIFY_CHECKS_TIMING_H

#include "verify/exec/case_run.h"

/* Puts the median times of both passes in the case's result. The two kernels take turns on the same inputs, so that a
 * change in the machine's load falls on both alike. */
int sec_time_kernel(sec_case_run *run);

#endif
