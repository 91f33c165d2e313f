#include "verify/gradient/confirm.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/gradient/locate.h"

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
        SEC_TRY(sec_directional_test_run(test, plan, &shorter));
        const bool is_sharper = shorter.signal > score->signal && shorter.coverage >= SEC_LEAST_COVERAGE;
        if (shorter.gap > SEC_GAP_LIMIT || is_sharper) *score = shorter;
    }
    return 0;
}

int sec_judge_score(sec_directional_test *test, const sec_test_plan *plan, const sec_score *first,
                    sec_judgement *judgement) {
    *judgement = (sec_judgement){
        .score = *first,
        .was_retested = first->gap > SEC_SUSPICIOUS_GAP,
        .has_seen_slope = first->signal > SEC_PLAINLY_WRONG_GAP && first->gap > SEC_PLAINLY_WRONG_GAP,
    };

    sec_test_plan confirming = *plan;
    confirming.is_confirming = true;
    confirming.directions = SEC_MOST_DIRECTIONS;
    if (judgement->was_retested) {
        SEC_TRY(sec_directional_test_run(test, &confirming, &judgement->score));
        SEC_TRY(confirm_at_shorter_steps(test, &confirming, first, &judgement->score));
    }

    sec_case_result *result = test->function->run->result;
    result->bound_fraction = fmax(result->bound_fraction, judgement->score.gap / SEC_GAP_LIMIT);
    if (judgement->score.gap <= SEC_GAP_LIMIT) return 0;
    return sec_report_gradient_mismatch(test, &confirming, &judgement->score);
}

int sec_test_and_judge(sec_directional_test *test, const sec_test_plan *plan, sec_judgement *judgement) {
    sec_score first;
    SEC_TRY(sec_directional_test_run(test, plan, &first));
    return sec_judge_score(test, plan, &first, judgement);
}
