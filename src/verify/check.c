#include "verify/check.h"

#include "core/clock.h"
#include "core/text.h"
#include "verify/budget.h"
#include "verify/case/sweep.h"
#include "verify/enough_cases.h"
#include "verify/further_faults.h"
#include "verify/served_sizes.h"

#include <math.h>
#include <stdlib.h>

static void run_in_this_process(void *subject, const sec_case *test_case, sec_case_result *result) {
    sec_run_case(subject, test_case, result);
}

/* The cases of a sweep whose results count, in the order in which they ran. */
typedef struct {
    sec_case *cases;
    sec_case_result *results;
    int64_t count;
    int64_t last;      /* the place in the sweep of the latest */
    bool *is_left_out; /* for each case of the sweep: there was no time for it */
} sweep_run;

static bool has_failed(const sweep_run *run) {
    return run->count > 0 && run->results[run->count - 1].verdict >= SEC_FINDING;
}

static void run_case_at(sec_case_sequence *sequence, int64_t place, sweep_run *run) {
    const int64_t left_out_before = sequence->left_out;
    const double fraction_done = (double)place / (double)sequence->count;

    run->cases[run->count] = sequence->cases[place];
    const bool counts =
        sec_run_in_sequence(sequence, &run->cases[run->count], fraction_done, &run->results[run->count]);
    run->is_left_out[place] = sequence->left_out > left_out_before;
    if (!counts) return;

    run->last = place;
    run->count++;
}

/* Under a time limit, the telling cases that are quick go first, so that a slow dimension does not keep the others
 * short. Those that are slow come next, and then the usual ones. */
static void run_cases(sec_case_sequence *sequence, sweep_run *run) {
    int64_t first_usual = 0;
    if (sequence->pace) {
        while (first_usual < sequence->count && sequence->cases[first_usual].worth != SEC_USUAL_CASE) first_usual++;

        sequence->pace->admits_slow_cases = false;
        for (int64_t c = 0; c < first_usual && !has_failed(run); c++) run_case_at(sequence, c, run);
        sequence->pace->admits_slow_cases = true;
    }

    for (int64_t c = 0; c < sequence->count && !has_failed(run); c++)
        if (c >= first_usual || run->is_left_out[c]) run_case_at(sequence, c, run);
}

static void reach_verdict(const sec_case_sequence *sequence, const sweep_run *run, sec_kernel_result *result) {
    sec_reach_verdict(sequence->subject, run->cases, run->results, run->count, result);
    for (int64_t c = 0; c < sequence->count; c++) result->left_out += run->is_left_out[c];

    if (sequence->subject->kernel.flags & SECANT_DECLINES)
        sec_demand_served_cases(run->cases, run->results, run->count, result);
    if (sequence->lacks_essential_case) sec_report_too_slow(result);
}

/* Among the few cases of a slow kernel, those of size 1 or 2 weigh far more than in a whole sweep, and they often show
 * nothing. So the ordinary cases that were left out get more time, until the verdict is clear. */
static void run_overtime(sec_case_sequence *sequence, sweep_run *run, sec_kernel_result *result) {
    sec_pace_grant_overtime(sequence->pace);

    for (int64_t c = 0; c < sequence->count && result->verdict == SEC_INCONCLUSIVE; c++) {
        const sec_case *test_case = &sequence->cases[c];
        const bool is_like_first =
            test_case->values == sequence->cases[0].values && test_case->layout == sequence->cases[0].layout;
        if (!run->is_left_out[c] || !is_like_first) continue;

        run_case_at(sequence, c, run);
        reach_verdict(sequence, run, result);
    }
}

/* Runs the cases up to the first failure or error, and reaches the verdict. Gives the place of the last that ran. */
static int run_sweep(sec_case_sequence *sequence, int64_t *last, sec_kernel_result *result) {
    sec_pool pool = {0};
    sweep_run run = {
        .cases = SEC_NEW(&pool, sec_case, sequence->count),
        .results = SEC_NEW(&pool, sec_case_result, sequence->count),
        .is_left_out = SEC_NEW(&pool, bool, sequence->count),
    };
    if (!pool.failed) run_cases(sequence, &run);

    if (run.count > 0) reach_verdict(sequence, &run, result);
    if (run.count > 0 && result->left_out > 0 && !result->needs_reference) run_overtime(sequence, &run, result);

    *last = run.last;
    sec_pool_free(&pool);
    return run.count > 0 ? 0 : SEC_FAILED;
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

static int check_sequence(sec_case_sequence *sequence, sec_kernel_result *result) {
    const sec_subject *subject = sequence->subject;
    const sec_constraints *constraints = sequence->constraints;
    const double start = sec_now();
    SEC_TRY(sec_sweep(subject, constraints, &sequence->cases, &sequence->count));
    if (sequence->are_results_given) sequence->count = 1;
    if (sequence->pace) SEC_TRY(sec_order_by_worth(sequence->cases, sequence->count));

    /* The user's inputs cannot be shrunk, so a failure on them is explained at once. */
    for (int64_t c = 0; c < sequence->count; c++) sequence->cases[c].explains = sec_subject_has_all_inputs(subject);

    int64_t last = 0;
    SEC_TRY(run_sweep(sequence, &last, result));

    const bool has_found_nothing = result->verdict == SEC_PASS || result->verdict == SEC_INCONCLUSIVE;
    if (has_found_nothing && !sequence->are_results_given) sec_spend_budget(sequence, start, result);
    if (result->verdict == SEC_FINDING) sec_study_failure(sequence, result);
    if (result->verdict == SEC_FINDING && !has_found_nothing && !constraints->stops_at_first)
        sec_find_further_faults(sequence, last, result);

    SEC_APPEND(result->warnings, "%s%s", *result->warnings && *sequence->warnings ? "\n" : "", sequence->warnings);
    return 0;
}

static void check_and_release(sec_case_sequence *sequence, sec_kernel_result *result) {
    const int status = check_sequence(sequence, result);
    if (status) report_no_cases(status, result);
    free(sequence->cases);
}

static void check_at_pace(sec_case_sequence *sequence, sec_kernel_result *result) {
    sec_pace *pace = malloc(sizeof *pace);
    if (!pace) {
        report_no_cases(SEC_FAIL("out of memory"), result);
        return;
    }

    const sec_signature *signature = &sequence->subject->signature;
    const sec_runner timed = sec_pace_start(pace, sequence->runner, signature, sequence->constraints->time_limit);
    sec_case_sequence paced = *sequence;
    paced.runner = &timed;
    paced.pace = pace;

    check_and_release(&paced, result);
    free(pace);
}

void sec_check(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
               sec_kernel_result *result) {
    const sec_runner in_this_process = {.run = run_in_this_process, .context = (void *)subject};
    if (!runner) runner = &in_this_process;

    sec_constraints adapted = *constraints;
    if (subject->kernel.flags & SECANT_DECLINES) sec_find_served_sizes(subject, runner, &adapted);

    sec_case_sequence sequence = {.subject = subject, .constraints = &adapted, .runner = runner};
    if (constraints->time_limit > 0)
        check_at_pace(&sequence, result);
    else
        check_and_release(&sequence, result);
}

void sec_check_computed(const sec_subject *subject, const sec_constraints *constraints, const sec_runner *runner,
                        sec_kernel_result *result) {
    sec_case_sequence sequence = {
        .subject = subject, .constraints = constraints, .runner = runner, .are_results_given = true};
    check_and_release(&sequence, result);
}
