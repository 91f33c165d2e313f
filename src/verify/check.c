#include "verify/check.h"

#include "core/text.h"
#include "verify/case/sweep.h"
#include "verify/fit_precision.h"
#include "verify/shrink.h"

#include <math.h>
#include <stdlib.h>

static void run_in_this_process(void *subject, const sec_case *test_case, sec_case_result *result) {
    sec_run_case(subject, test_case, result);
}

/* Runs the cases up to the first failure or error, and reaches the verdict. */
static int run_cases(const sec_subject *subject, const sec_case *cases, int64_t count, const sec_runner *runner,
                     sec_kernel_result *result) {
    sec_case_result *case_results = calloc((size_t)count, sizeof *case_results);
    if (!case_results) return SEC_FAIL("out of memory");

    int64_t done = 0;
    bool must_stop = false;
    for (; done < count && !must_stop; done++) {
        runner->run(runner->context, &cases[done], &case_results[done]);
        must_stop = case_results[done].verdict >= SEC_FINDING;
    }

    sec_reach_verdict(subject, cases, case_results, done, result);
    free(case_results);
    return 0;
}

static void report_no_cases(int status, sec_kernel_result *result) {
    *result = (sec_kernel_result){
        .verdict = status == SEC_UNSUPPORTED ? SEC_SKIP : SEC_ERROR,
        .resolution = INFINITY,
        .worst_resolution = INFINITY,
        .finding.tensor = SEC_NO_TENSOR,
    };
    SEC_PRINT(result->finding.what, "%s", sec_message());
}

void sec_check(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
               sec_kernel_result *result) {
    const sec_runner in_this_process = {.run = run_in_this_process, .context = (void *)subject};
    if (!runner) runner = &in_this_process;

    sec_case *cases = NULL;
    int64_t count = 0;
    int status = sec_sweep(subject, constraints, &cases, &count);

    /* The user's inputs cannot be shrunk, so a failure on them is explained at once. */
    for (int64_t c = 0; !status && c < count; c++) cases[c].explains = sec_subject_has_all_inputs(subject);
    if (!status) status = run_cases(subject, cases, count, runner, result);

    if (status) {
        report_no_cases(status, result);
    } else if (result->verdict == SEC_FINDING) {
        sec_shrink(subject, constraints, runner, result);
        sec_fit_precision(subject, cases, count, runner, result);
    }
    free(cases);
}

void sec_check_computed(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
                        sec_kernel_result *result) {
    sec_case *cases = NULL;
    int64_t count = 0;
    int status = sec_sweep(subject, constraints, &cases, &count);
    if (!status) {
        cases[0].explains = true;
        status = run_cases(subject, cases, 1, runner, result);
    }

    if (status)
        report_no_cases(status, result);
    else if (result->verdict == SEC_FINDING)
        sec_fit_precision(subject, cases, 1, runner, result);
    free(cases);
}
