/* The results of `secant check`, with the fields that secant-check(1) lists. All of these functions are about the job's
 * current kernel. */
#ifndef SEC_RUN_CHECK_CHECK_RESULT_H
#define SEC_RUN_CHECK_CHECK_RESULT_H

#include "run/check/job.h"
#include "verify/verdict.h"

/* Returns a new result with the fields that say which kernel it is about. */
sec_result *sec_check_result_begin(const sec_check_job *job);

/* Sets the fields that say what checking the kernel found. */
void sec_put_kernel_result(sec_result *result, const sec_check_job *job, const sec_kernel_result *kernel_result);

/* Sets the fields for --bench from a case that was timed, or a warning if it could not be. */
void sec_put_timing(sec_result *result, const sec_check_job *job, const sec_case *test_case,
                    const sec_case_result *timing);

/* Adds the result for a kernel that did not load. `status` is that of sec_isolate_load, whose message must still be the
 * current one. */
void sec_add_load_failure(const sec_check_job *job, int status);

/* Adds a result for each output and gradient that the target's file lacks. An output that is missing leaves the verdict
 * inconclusive, while gradients may be left out, and are skipped. */
void sec_add_missing_results(const sec_check_job *job);

/* Adds a line to the warnings of a result. */
void sec_add_warning(sec_result *result, const char *warning);

#endif
