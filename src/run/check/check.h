/* The job behind `secant check`: from targets and flags to results. */
#ifndef SEC_RUN_CHECK_CHECK_H
#define SEC_RUN_CHECK_CHECK_H

#include "core/option.h"
#include "run/check/isolate.h"
#include "verify/check.h"

/* What is not set is NULL or 0; for `values` and `layout`, -1. */
typedef struct {
    const char *device, *kernel, *op, *inputs, *group, *write_inputs, *save;
    sec_words shape, attributes, compiler_flags;
    secant_dtype dtype;
    int64_t seed, threads;
    int values, layout;
    double timeout;
    bool thorough, no_isolate, bench;
    const char *program; /* how the command was called, for replays */
} sec_check_settings;

int sec_run_check(const sec_check_settings *settings, const sec_words *targets, sec_report *report);

/* The state of the job, for its two files. */
typedef struct {
    const sec_check_settings *settings;
    sec_report *report;
    sec_isolate isolate;
    const char *target; /* as the user wrote it; NULL for built-in kernels */
    int64_t kernels, saves;
    char unknown[SEC_MESSAGE_SIZE]; /* why a flag fitted no kernel so far */
} sec_check_job;

/* check_result.c */
sec_result *sec_check_result(const sec_check_job *job);
void sec_check_time(sec_check_job *job, const sec_constraints *plan, sec_result *result);
void sec_check_describe(const sec_check_job *job, const sec_kernel_result *conclusion, sec_result *result);

#endif
