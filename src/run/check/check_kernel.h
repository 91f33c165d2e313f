/* Does with one kernel what the flags ask for: checks it, times it, saves its failure, or only writes inputs for it. */
#ifndef SEC_RUN_CHECK_CHECK_KERNEL_H
#define SEC_RUN_CHECK_CHECK_KERNEL_H

#include "run/check/job.h"

/* Adds the results for the kernel that the job has just loaded, and counts it among the job's `matched_kernels`. A
 * kernel that lacks a dimension or an attribute which the flags name is left out. */
int sec_check_loaded_kernel(sec_check_job *job);

#endif
