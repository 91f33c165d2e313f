#include "verify/run_case.h"

#include "core/text.h"
#include "verify/autograd.h"
#include "verify/case_checks.h"
#include "verify/checks/contract.h"
#include "verify/checks/reference.h"
#include "verify/checks/timing.h"
#include "verify/exec/generate.h"
#include "verify/gradient/given_gradients.h"
#include "verify/large_case.h"

static int save_if_asked(const sec_case_run *run) {
    const sec_subject *subject = run->subject;
    if (!run->test_case->saves || !subject->save) return 0;
    return subject->save(subject->save_context, run);
}

/* The case run's kernel is the reference. */
static int try_reference(sec_case_run *run) {
    SEC_TRY(sec_check_contract(run));

    SEC_EACH (output, run->out) {
        const double *values = sec_array(&run->values, output);
        for (int64_t i = 0; i < output->count; i++)
            if (!isfinite(values[i])) return sec_found_in(run->finding, output, SEC_NONFINITE, "is not finite");
    }
    return 0;
}

static int carry_out_purpose(sec_case_run *run) {
    const sec_case *test_case = run->test_case;
    sec_generate_arguments(run, test_case->values, &run->values);

    /* The arguments are saved before the kernel runs, since a crash would leave no later chance. */
    SEC_TRY(save_if_asked(run));
    if (test_case->purpose == SEC_SAVE_INPUTS) return 0;

    SEC_TRY(sec_harness_open(&run->harness, run->subject, &run->subject->kernel, test_case, run->result));
    if (test_case->purpose == SEC_TRY_KERNEL) return sec_harness_run(&run->harness, &run->values, &run->values);
    if (test_case->purpose == SEC_REPEAT_CASE) return sec_check_repeatable(run);
    if (test_case->purpose == SEC_TRY_REFERENCE) return try_reference(run);
    return test_case->purpose == SEC_TIME_CASE ? sec_time_kernel(run) : sec_run_checks(run);
}

static sec_verdict verdict_of(int status) {
    switch (status) {
    case 0: return SEC_PASS;
    case SEC_FOUND: return SEC_FINDING;
    case SEC_UNSUPPORTED: return SEC_SKIP;
    default: return SEC_ERROR;
    }
}

static void record_verdict(sec_case_result *result, int status) {
    result->verdict = verdict_of(status);
    if (status && status != SEC_FOUND) SEC_PRINT(result->finding.what, "%s", sec_message());
}

/* Saves the tensors of a failure, records the verdict, and closes the case run. */
static void finish(sec_case_run *run, int status) {
    if (status == SEC_FOUND) {
        run->has_results = true;
        if (save_if_asked(run)) status = SEC_FAILED;
    }

    record_verdict(run->result, status);
    sec_case_run_close(run);
}

static void run_whole_case(const sec_subject *subject, const sec_case *test_case, sec_case_result *result) {
    sec_case_run run;
    int status = sec_case_run_open(&run, subject, test_case, result);
    if (!status) status = carry_out_purpose(&run);
    finish(&run, status);
}

static void run_on_reference(const sec_subject *subject, const sec_case *test_case, sec_case_result *result) {
    sec_pool pool = {0};
    sec_subject *reference = SEC_NEW(&pool, sec_subject, 1);
    const int status = reference ? sec_subject_of_reference(reference, subject) : SEC_FAILED;

    if (status) {
        sec_reset_case_result(result);
        record_verdict(result, status);
    } else {
        run_whole_case(reference, test_case, result);
    }
    sec_pool_free(&pool);
}

/* Returns whether that has settled the case. Anything but a pass is confirmed and explained on the whole case, if that
 * can be afforded. */
static bool run_by_rows(const sec_subject *subject, const sec_case *test_case, sec_case_result *result) {
    bool has_rows;
    const int status = sec_check_large_case(subject, test_case, result, &has_rows);
    if (!has_rows && test_case->needs_independent_rows) {
        sec_reset_case_result(result);
        record_verdict(result, SEC_STATUS(SEC_UNSUPPORTED, "no dimension has independent rows"));
        return true;
    }
    if (!has_rows) return false;
    record_verdict(result, status);

    return status == 0 || !sec_can_check_whole_case(sec_case_elements(&subject->signature, test_case));
}

void sec_run_case(const sec_subject *subject, const sec_case *test_case, sec_case_result *result) {
    if (test_case->purpose == SEC_TRY_REFERENCE)
        run_on_reference(subject, test_case, result);
    else if (!run_by_rows(subject, test_case, result))
        run_whole_case(subject, test_case, result);
}

static int judge_computed_results(sec_case_run *run) {
    sec_autograd_trust trust;
    SEC_TRY(sec_examine_autograd(run, &trust));

    const bool has_true_gradients = sec_has_true_gradients(run->subject, trust);
    SEC_TRY(sec_check_against_reference(run, has_true_gradients ? SEC_OUTPUTS_AND_GRADIENTS : SEC_OUTPUTS_ONLY));
    if (!has_true_gradients && sec_operand_count(run->din) > 0) SEC_TRY(sec_check_given_gradients(run));
    return save_if_asked(run);
}

void sec_judge_case(const sec_subject *subject, const sec_case *test_case, const sec_arrays *results,
                    sec_case_result *result) {
    sec_case_run run;
    int status = sec_case_run_open_computed(&run, subject, test_case, results, result);
    if (!status) status = judge_computed_results(&run);
    finish(&run, status);
}
