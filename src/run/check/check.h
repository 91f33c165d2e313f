/* The job behind `secant check`: from targets and flags to results. */
#ifndef SEC_RUN_CHECK_CHECK_H
#define SEC_RUN_CHECK_CHECK_H

#include "core/result.h"
#include "run/check/settings.h"

/* Checks each target: an op, the source or library of a plug-in, a checkpoint, or with --op a file of results. Python
 * files are a task and its answers. With no targets, it checks every built-in kernel. A target that cannot be checked
 * makes the report an error, and the others are still checked. */
int sec_run_check(const sec_check_settings *settings, const sec_words *targets, sec_report *report);

#endif
