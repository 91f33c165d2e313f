/* The state of one run of `secant check`. */
#ifndef SEC_RUN_CHECK_JOB_H
#define SEC_RUN_CHECK_JOB_H

#include "run/check/isolate.h"
#include "run/check/settings.h"

typedef struct {
    const sec_check_settings *settings;
    sec_report *report;
    sec_isolate isolate; /* has the current kernel */
    int64_t saved_files; /* how many --save or --write-inputs has written */

    /* These are about the current target. */
    const char *target_name; /* as the user wrote it; NULL for built-in kernels */
    int64_t matched_kernels; /* those that the flags have selected so far */

    /* Why --shape or --attr did not fit a kernel; or empty. It is reported if they fit none of the target's. */
    char flag_mismatch[SEC_MESSAGE_SIZE];
} sec_check_job;

#endif
