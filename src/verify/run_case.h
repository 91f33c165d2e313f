/* Runs one test case through every check that applies to it. */
#ifndef SEC_VERIFY_RUN_CASE_H
#define SEC_VERIFY_RUN_CASE_H

#include "verify/case/case_result.h"
#include "verify/case/subject.h"
#include "verify/case/test_case.h"

/* Generates the case's arguments, and does with the kernel what the case's purpose says. */
void sec_run_case(const sec_subject *subject, const sec_case *test_case, sec_case_result *result);

/* Judges `out` and `din` of results that were computed elsewhere, from the subject's given arguments, against the
 * reference. If the case asks for its tensors to be saved, they are saved whatever the verdict. */
void sec_judge_case(const sec_subject *subject, const sec_case *test_case, const sec_arrays *results,
                    sec_case_result *result);

/* A way to run cases: in this process, or in a worker that may crash. */
typedef struct {
    void (*run)(void *context, const sec_case *test_case, sec_case_result *result);
    void *context;

    /* If set, this is told of each case before it runs, with the fraction of the check that is done. */
    void (*announce)(void *context, const sec_case *test_case, double fraction_done);
} sec_runner;

#endif
