#include "verify/run_case.h"

#include "core/text.h"
#include "verify/autograd.h"
#include "verify/checks/contract.h"
#include "verify/checks/nonfinite.h"
#include "verify/checks/promises.h"
#include "verify/checks/reference.h"
#include "verify/checks/thresholds.h"
#include "verify/checks/timing.h"
#include "verify/exec/generate.h"
#include "verify/gradient/gradcheck.h"

static int save_if_asked(const sec_case_run *run) {
    const sec_subject *subject = run->subject;
    if (!run->test_case->saves || !subject->save) return 0;
    return subject->save(subject->save_context, run);
}

/* A built-in reference judges gradients too, so beside one, finite differences only check that reference on small
 * cases. */
static bool wants_gradcheck(const sec_case_run *run) {
    const sec_subject *subject = run->subject;
    const sec_case *test_case = run->test_case;
    if (!subject->kernel.backward || test_case->layout != SEC_PACKED) return false;
    if (test_case->forces_gradcheck) return true;

    const bool is_ordinary = test_case->values == SEC_ORDINARY;
    if (!sec_subject_has_built_in_reference(subject))
        return is_ordinary || run->elements <= SEC_MOST_ELEMENTS_FOR_STRESSED_GRADCHECK;

    const int64_t most =
        subject->is_fused ? SEC_MOST_FUSED_ELEMENTS_FOR_BOTH_CHECKS : SEC_MOST_ELEMENTS_FOR_BOTH_CHECKS;
    return is_ordinary && run->elements <= most;
}

/* A confirmed autograd has judged every element more sharply than finite differences could, except in f64, and where
 * it could not resolve a gradient, as among many ties. */
static bool has_settled_gradients(const sec_case_run *run, sec_autograd_trust trust) {
    if (trust != SEC_AUTOGRAD_CONFIRMED || run->subject->kernel.dtype == SECANT_F64) return false;

    SEC_EACH (din, run->din) {
        const sec_sharpness *sharpness = &run->result->din[din->index];
        if (sharpness->resolution >= SEC_LOW_RESOLUTION && !sharpness->is_rightly_zero) return false;
    }
    return !run->test_case->checks_jacobian;
}

static int check_values(sec_case_run *run) {
    sec_autograd_trust trust;
    SEC_TRY(sec_examine_autograd(run, &trust));

    const bool has_built_in_reference = sec_subject_has_built_in_reference(run->subject);
    const bool has_true_gradients = has_built_in_reference || trust != SEC_AUTOGRAD_UNUSABLE;
    if (sec_subject_has_reference(run->subject))
        SEC_TRY(sec_check_against_reference(run, has_true_gradients ? SEC_OUTPUTS_AND_GRADIENTS : SEC_OUTPUTS_ONLY));
    if (!has_built_in_reference) SEC_TRY(sec_check_nonfinite(run));

    return wants_gradcheck(run) && !has_settled_gradients(run, trust) ? sec_check_gradients(run) : 0;
}

static int run_checks(sec_case_run *run) {
    const bool is_held_to_itself =
        !sec_subject_has_built_in_reference(run->subject) && run->test_case->layout != SEC_PACKED;

    SEC_TRY(sec_check_contract(run));
    if (is_held_to_itself) SEC_TRY(sec_check_against_packed(run));
    SEC_TRY(sec_check_promises(run));
    return is_held_to_itself ? 0 : check_values(run);
}

static int carry_out_purpose(sec_case_run *run) {
    const sec_case *test_case = run->test_case;
    sec_generate_arguments(run, test_case->values, &run->values);

    /* The arguments are saved before the kernel runs, since a crash would leave no later chance. */
    SEC_TRY(save_if_asked(run));
    if (test_case->purpose == SEC_SAVE_INPUTS) return 0;

    SEC_TRY(sec_harness_open(&run->harness, run->subject, &run->subject->kernel, test_case, run->result));
    return test_case->purpose == SEC_TIME_CASE ? sec_time_kernel(run) : run_checks(run);
}

static sec_verdict verdict_of(int status) {
    switch (status) {
    case 0: return SEC_PASS;
    case SEC_FOUND: return SEC_FINDING;
    case SEC_UNSUPPORTED: return SEC_SKIP;
    default: return SEC_ERROR;
    }
}

/* Saves the tensors of a failure, records the verdict, and closes the case run. */
static void finish(sec_case_run *run, int status) {
    if (status == SEC_FOUND) {
        run->has_results = true;
        if (save_if_asked(run)) status = SEC_FAILED;
    }

    run->result->verdict = verdict_of(status);
    if (status && status != SEC_FOUND) SEC_PRINT(run->finding->what, "%s", sec_message());
    sec_case_run_close(run);
}

void sec_run_case(const sec_subject *subject, const sec_case *test_case, sec_case_result *result) {
    sec_case_run run;
    int status = sec_case_run_open(&run, subject, test_case, result);
    if (!status) status = carry_out_purpose(&run);
    finish(&run, status);
}

static int judge_computed_results(sec_case_run *run) {
    SEC_TRY(sec_check_against_reference(run, SEC_OUTPUTS_AND_GRADIENTS));
    return save_if_asked(run);
}

void sec_judge_case(const sec_subject *subject, const sec_case *test_case, const sec_arrays *results,
                    sec_case_result *result) {
    sec_case_run run;
    int status = sec_case_run_open_computed(&run, subject, test_case, results, result);
    if (!status) status = judge_computed_results(&run);
    finish(&run, status);
}
