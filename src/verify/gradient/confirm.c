#include "verify/gradient/confirm.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/gradient/locate.h"

static sec_score score_without_noise(const sec_directional_test *test, const sec_test_plan *plan) {
    return sec_score_of(test->along, plan->directions, 0);
}

static bool is_backward_noisy(const sec_directional_test *test, const sec_test_plan *plan) {
    return 2 * sec_directional_test_score(test, plan).signal < score_without_noise(test, plan).signal;
}

/* Scores a test as if backward were far noisier than a few measurements have found it. */
static sec_score score_with_more_noise(const sec_directional_test *test, const sec_test_plan *plan) {
    return sec_score_of(test->along, plan->directions, SEC_PLAINLY_WRONG_GAP / SEC_GAP_LIMIT);
}

/* The user's inputs are one case, whose calls are costly. A sweep has many, each with its own chance of bad luck. */
static int measure_noise(sec_directional_test *test, const sec_test_plan *plan) {
    const bool is_frugal = test->function->has_user_inputs;
    const int most = is_frugal ? SEC_MOST_NOISE_MEASUREMENTS : plan->directions;
    for (int d = 0; d < most; d++) {
        const bool has_enough = is_frugal && d >= SEC_LEAST_NOISE_MEASUREMENTS;
        if (has_enough && score_with_more_noise(test, plan).gap > SEC_GAP_LIMIT) break;
        SEC_TRY(sec_directional_test_add_noise(test, plan, d));
    }
    return 0;
}

/* A gap that only backward's noise explains is excused only if backward is linear in the upstream gradient. */
static int check_linearity(sec_directional_test *test, const sec_test_plan *plan) {
    const sec_score quiet = score_without_noise(test, plan);
    if (quiet.gap <= SEC_GAP_LIMIT) return 0;

    bool is_nonlinear;
    SEC_TRY(sec_directional_test_is_nonlinear(test, plan, quiet.worst_direction, &is_nonlinear));
    if (!is_nonlinear) return 0;

    sec_case_result *result = test->function->run->result;
    result->bound_fraction = fmax(result->bound_fraction, quiet.gap / SEC_GAP_LIMIT);
    return sec_report_nonlinear_gradient(test, plan, &quiet);
}

static int run_confirming_test(sec_directional_test *test, const sec_test_plan *plan, sec_score *score) {
    bool has_changed;
    SEC_TRY(sec_directional_test_measure(test, plan));
    SEC_TRY(sec_directional_test_check_slopes(test, plan, &has_changed));
    SEC_TRY(sec_directional_test_evaluate(test, plan));
    SEC_TRY(measure_noise(test, plan));

    *score = sec_directional_test_score(test, plan);
    return score->gap <= SEC_GAP_LIMIT ? check_linearity(test, plan) : 0;
}

/* Returns whether a confirming test passed only because it was too coarse to show the error that the first test saw.
 * That error was  first->gap / first->signal,  relative to the gradient. */
static bool has_missed_plain_error(const sec_score *first, const sec_score *confirming) {
    if (first->gap <= SEC_PLAINLY_WRONG_GAP || confirming->gap > SEC_GAP_LIMIT) return false;
    return confirming->signal * first->gap < SEC_GAP_LIMIT * first->signal;
}

/* A confirming test is coarse where the gradient changes within a step, so shorter steps get a turn. From the second
 * on, each element moves in proportion to itself. It updates the plan, and keeps the failing or else the sharpest
 * score. */
static int confirm_at_shorter_steps(sec_directional_test *test, sec_test_plan *plan, const sec_score *first,
                                    sec_score *score) {
    const sec_function *function = test->function;
    for (int turn = 0; turn < SEC_SHORTER_CONFIRMING_STEPS && has_missed_plain_error(first, score); turn++) {
        plan->step.size /= SEC_STEP_RATIO;
        if (turn > 0 && sec_typical_magnitude(function->x, function->count) > 0) plan->step.least_magnitude = 0;
        if (plan->step.size < SEC_SHORTEST_TESTED_STEP * function->x_precision.eps) break;

        sec_score shorter;
        SEC_TRY(run_confirming_test(test, plan, &shorter));
        const bool is_sharper = shorter.signal > score->signal && shorter.coverage >= SEC_LEAST_COVERAGE;
        if (shorter.gap > SEC_GAP_LIMIT || is_sharper) *score = shorter;
    }
    return 0;
}

static int pass_or_report(sec_directional_test *test, const sec_test_plan *plan, const sec_score *score) {
    sec_case_result *result = test->function->run->result;
    result->bound_fraction = fmax(result->bound_fraction, score->gap / SEC_GAP_LIMIT);
    return score->gap <= SEC_GAP_LIMIT ? 0 : sec_report_gradient_mismatch(test, plan, score);
}

/* Returns whether backward's gradient is more than a zero could be rounded to, even after losing half its bits. */
static bool claims_slope(const sec_function *function, const sec_score *first) {
    return first->share_of_plausible > SEC_GAP_LIMIT * sqrt(sec_function_kernel_eps(function));
}

int sec_judge_score(sec_directional_test *test, const sec_test_plan *plan, const sec_score *first,
                    sec_judgement *judgement) {
    *judgement = (sec_judgement){
        .score = *first,
        .was_retested = first->gap > SEC_SUSPICIOUS_GAP,
        .claims_slope = claims_slope(test->function, first),
    };
    judgement->has_seen_slope =
        test->set.shows_slope || (judgement->claims_slope && first->gap > SEC_PLAINLY_WRONG_GAP);
    if (!judgement->was_retested) return pass_or_report(test, plan, first);

    sec_test_plan confirming = *plan;
    confirming.directions = SEC_MOST_DIRECTIONS;
    SEC_TRY(run_confirming_test(test, &confirming, &judgement->score));
    judgement->is_backward_noisy = is_backward_noisy(test, &confirming);

    SEC_TRY(confirm_at_shorter_steps(test, &confirming, first, &judgement->score));
    return pass_or_report(test, &confirming, &judgement->score);
}

static bool is_clear(const sec_score *score) {
    return score->gap > SEC_CLEAR_GAP && score->median_gap > SEC_GAP_LIMIT;
}

/* A large gap along several directions is not luck, so it needs no fresh ones. If it is still clear after the two
 * measurements that the first test left out, the kernel fails. */
static int confirm_clear_gap(sec_directional_test *test, const sec_test_plan *plan) {
    bool has_changed;
    SEC_TRY(sec_directional_test_check_slopes(test, plan, &has_changed));
    if (has_changed) SEC_TRY(sec_directional_test_evaluate(test, plan));
    for (int d = 0; d < SEC_MIN(SEC_LEAST_NOISE_MEASUREMENTS, plan->directions); d++)
        SEC_TRY(sec_directional_test_add_noise(test, plan, d));

    const sec_score score = sec_directional_test_score(test, plan);
    const bool has_failed = is_clear(&score) && score_with_more_noise(test, plan).median_gap > SEC_GAP_LIMIT;
    return has_failed ? pass_or_report(test, plan, &score) : 0;
}

/* A confirming test would allow for backward's noise, so a first test cannot know its resolution without that. It
 * matters on the user's inputs, whose resolution is of one case. It also does at a step below a rounding of the
 * kernel's x, since noise is measured over at least that, and may hold kinks that the error bars do not. */
static int add_noise_to_first_test(sec_directional_test *test, const sec_test_plan *plan, sec_judgement *judgement) {
    const bool matters = test->function->has_user_inputs || sec_is_step_below_rounding(test->function, &plan->step);
    if (judgement->was_retested || !matters) return 0;
    SEC_TRY(sec_directional_test_add_noise(test, plan, 0));

    judgement->score = sec_directional_test_score(test, plan);
    judgement->is_backward_noisy = is_backward_noisy(test, plan);
    return 0;
}

/* A formula such as 1 - y y loses a small gradient that a reference's slopes still show. That is a fault only if it
 * leaves nothing but zeros, in a type that is wide enough to expect better of. */
static bool deserves_allowance_for_loss(const sec_function *function, const sec_score *first) {
    if (!function->has_user_inputs || !function->uses_reference || function->may_lose_gradient) return false;

    const bool is_all_zero = sec_largest_magnitude(function->case_gradient, function->count) == 0;
    const bool is_fault = is_all_zero && function->din->precision.kind == SEC_FULL_PRECISION;
    return first->gap > SEC_SUSPICIOUS_GAP && !is_fault;
}

static int run_first_test(sec_directional_test *test, const sec_test_plan *plan, sec_score *first) {
    SEC_TRY(sec_directional_test_measure(test, plan));
    SEC_TRY(sec_directional_test_evaluate(test, plan));
    *first = sec_directional_test_score(test, plan);
    return 0;
}

int sec_test_and_judge(sec_directional_test *test, const sec_test_plan *plan, sec_judgement *judgement) {
    sec_score first;
    SEC_TRY(run_first_test(test, plan, &first));
    if (deserves_allowance_for_loss(test->function, &first)) {
        test->function->may_lose_gradient = true;
        SEC_TRY(run_first_test(test, plan, &first));
    }

    if (test->function->has_user_inputs && is_clear(&first)) SEC_TRY(confirm_clear_gap(test, plan));
    SEC_TRY(sec_judge_score(test, plan, &first, judgement));
    return add_noise_to_first_test(test, plan, judgement);
}
