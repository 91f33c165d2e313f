#include "verify/gradient/gradcheck.h"

#include "verify/checks/thresholds.h"
#include "verify/gradient/confirm.h"
#include "verify/gradient/step_search.h"
#include "verify/gradient/zero_gradient.h"

/* The check of one input's gradient, as the passes hand it on to each other. */
typedef struct {
    sec_directional_test *test;
    sec_function *function;
    const sec_case_run *run;
    sec_sharpness *sharpness; /* in the case's result */
    bool has_user_inputs;

    /* From the main pass. The other passes vary its plan. */
    sec_test_plan plan;
    double main_resolution;
    double main_coverage;
    bool has_rough_outputs;

    double latest_coverage; /* of the main pass, or of the proportional one if that has run */
    bool seems_zero;        /* some pass saw no slope */
} input_check;

static bool has_nan(const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (isnan(values[i])) return true;
    return false;
}

/* A faint signal suggests a gradient of zero only if the step was not shortened, since a short step hides real slopes
 * too. */
static bool shows_no_slope(const input_check *check, const sec_test_plan *plan, const sec_judgement *judgement) {
    const sec_score *score = &judgement->score;
    if (score->gap >= SEC_NOISE_GAP || judgement->has_seen_slope) return false;
    if (score->signal == 0) return true;
    return score->signal < SEC_NOISE_GAP && plan->step.size >= sec_standard_step_size(check->function);
}

/* Records how sharp a test that passed was, if it covered most of the input and of the outputs. */
static void record_resolution(input_check *check, const sec_test_plan *plan, const sec_judgement *judgement) {
    const sec_score *score = &judgement->score;
    if (score->coverage < SEC_LEAST_COVERAGE || !score->moves_most_inputs) return;

    /* Elements with a NaN gradient do not move, and on the user's inputs no other case will judge them. */
    if (check->has_user_inputs && has_nan(check->function->case_gradient, check->function->count)) return;

    check->sharpness->resolution = fmin(check->sharpness->resolution, SEC_GAP_LIMIT / score->signal);
    if (shows_no_slope(check, plan, judgement)) check->seems_zero = true;
}

static int test_and_record(input_check *check, const sec_test_plan *plan, double *coverage) {
    sec_judgement judgement;
    SEC_TRY(sec_test_and_judge(check->test, plan, &judgement));

    record_resolution(check, plan, &judgement);
    *coverage = judgement.score.coverage;
    return 0;
}

static bool is_huge(const input_check *check) {
    return check->run->elements > SEC_MOST_ELEMENTS_FOR_ALL_DIRECTIONS;
}

/* The main pass: all elements of the input against all outputs, at the best step. */
static int test_whole_input(input_check *check) {
    sec_rated_step best;
    SEC_TRY(sec_search_step(check->function, &best));
    check->has_rough_outputs = best.usable_fraction < SEC_FULL_COVERAGE;

    const bool uses_fewer_directions = is_huge(check) && !check->run->test_case->forces_gradcheck;
    check->plan = (sec_test_plan){
        .step = best.step,
        .directions = uses_fewer_directions ? SEC_FEWER_DIRECTIONS : SEC_DIRECTIONS,
        .first_output = 0,
        .end_output = check->function->y.count,
    };
    SEC_TRY(test_and_record(check, &check->plan, &check->main_coverage));

    check->latest_coverage = check->main_coverage;
    check->main_resolution = check->sharpness->resolution;
    return 0;
}

static bool has_several_outputs(const input_check *check) {
    return check->function->y.ranges > 1 && !is_huge(check);
}

static sec_test_plan plan_for_output(const input_check *check, int range) {
    sec_test_plan plan = check->plan;
    plan.directions = SEC_FEWER_DIRECTIONS;
    plan.first_output = check->function->y.range[range].first;
    plan.end_output = check->function->y.range[range].end;
    return plan;
}

/* A fault in the gradient from a small output tensor may drown beside a large one, so each also gets a turn as the only
 * one with an upstream gradient. All are scored before any is judged, since that reuses the slopes of the main pass,
 * which a confirming test would replace. */
static int test_each_output_alone(input_check *check) {
    const int outputs = check->function->y.ranges;
    sec_score scores[SEC_MAX_TENSORS];
    for (int r = 0; r < outputs; r++) {
        const sec_test_plan plan = plan_for_output(check, r);
        SEC_TRY(sec_directional_test_rescore(check->test, &plan, &scores[r]));
    }

    for (int r = 0; r < outputs; r++) {
        const sec_test_plan plan = plan_for_output(check, r);
        sec_judgement judgement;
        SEC_TRY(sec_judge_score(check->test, &plan, &scores[r], &judgement));
    }
    return 0;
}

static bool is_coarse_reduction(const input_check *check) {
    const bool reduces = check->function->y.count <= SEC_FEW_OUTPUTS && check->function->count > SEC_FEW_OUTPUTS;
    return reduces && check->main_resolution > SEC_SHARP_REDUCTION;
}

/* Where a few outputs sum many inputs, as in a loss, random moves mostly cancel. Moves along the gradient add up. */
static int test_along_gradient(input_check *check) {
    sec_function *function = check->function;
    double *upstream = SEC_NEW(&function->pool, double, function->y.count);
    double *gradient = SEC_NEW(&function->pool, double, function->count);
    if (function->pool.failed) return SEC_FAILED;

    /* These are the signs that the test will give its upstream gradient. */
    for (int64_t j = 0; j < function->y.count; j++)
        upstream[j] = copysign(check->test->upstream[j], sec_jitter(check->run->test_case->seed, (uint64_t)j));
    SEC_TRY(sec_function_backward(function, upstream, gradient));

    sec_test_plan plan = check->plan;
    plan.step.signs = gradient;
    plan.step.size = fmin(plan.step.size, sec_standard_step_size(function));
    sec_judgement judgement;
    SEC_TRY(sec_test_and_judge(check->test, &plan, &judgement));

    /* The kernel chose this direction, so finding no slope along it shows nothing. */
    if (judgement.score.signal > SEC_NOISE_GAP) record_resolution(check, &plan, &judgement);
    return 0;
}

static bool has_unjudged_outputs(const input_check *check) {
    return check->has_rough_outputs || check->latest_coverage < SEC_FULL_COVERAGE;
}

/* Outputs are often rough because of a kink or a pole at zero, which a move in proportion to each element never
 * crosses. */
static int test_with_proportional_step(input_check *check) {
    sec_rated_step best;
    SEC_TRY(sec_search_proportional_step(check->function, &best));

    sec_test_plan plan = check->plan;
    plan.step = best.step;
    return test_and_record(check, &plan, &check->latest_coverage);
}

static bool may_be_rightly_zero(const input_check *check) {
    return check->seems_zero && !check->sharpness->is_rightly_zero;
}

/* A gradient of zero has no resolution, so it needs another kind of evidence. */
static int test_for_zero_gradient(input_check *check) {
    return sec_is_gradient_rightly_zero(check->function, check->test->upstream, &check->sharpness->is_rightly_zero);
}

static bool needs_other_steps(const input_check *check) {
    return check->has_user_inputs && !check->sharpness->is_rightly_zero;
}

/* A sweep has many cases, but the user's own inputs are one case, which must resolve the gradient alone. Other steps
 * get a turn while its resolution is low, and shorter ones also while some outputs have had no weight. */
static int test_other_step_sizes(input_check *check) {
    const double shorter = 1 / SEC_STEP_RATIO;
    const double factors[] = {shorter, SEC_STEP_RATIO / 2, shorter * shorter, shorter * shorter * shorter};
    double best_coverage = check->main_coverage;

    for (int f = 0; f < SEC_COUNT(factors); f++) {
        sec_test_plan plan = check->plan;
        plan.step.size *= factors[f];
        if (plan.step.size < SEC_SHORTEST_TESTED_STEP * check->function->x_precision.eps || plan.step.size > 1)
            continue;

        const bool may_cover_more = best_coverage < 1 && factors[f] < 1;
        if (check->sharpness->resolution <= SEC_SHARP_RESOLUTION && !may_cover_more) continue;

        double coverage;
        SEC_TRY(test_and_record(check, &plan, &coverage));
        best_coverage = fmax(best_coverage, coverage);
    }
    return 0;
}

static bool may_have_ties(const input_check *check) {
    if (check->has_user_inputs) return has_unjudged_outputs(check) || check->main_resolution > SEC_SHARP_RESOLUTION;
    return check->run->test_case->values == SEC_TIES && has_unjudged_outputs(check);
}

/* A maximum has a kink at a tie, but is smooth along a direction that keeps the tie. So the tied elements may share the
 * gradient in any way, but their shares must add up. */
static int test_keeping_ties(input_check *check) {
    sec_test_plan plan = check->plan;
    plan.step = sec_step_of_all(check->function, sec_standard_step_size(check->function) / SEC_STEP_RATIO, 0);
    plan.step.keeps_ties = true;

    sec_judgement judgement;
    SEC_TRY(sec_test_and_judge(check->test, &plan, &judgement));
    if (check->has_user_inputs) record_resolution(check, &plan, &judgement);
    return 0;
}

/* An error of e in one element of n moves the whole gradient by e / sqrt(n), relatively. */
static bool could_miss_one_element(const input_check *check) {
    const int64_t count = check->function->count;
    if (count <= (int64_t)4 * SEC_LAST_ELEMENTS || !isfinite(check->main_resolution)) return false;
    return check->main_resolution * sqrt((double)count) > SEC_ONE_ELEMENT_RESOLUTION;
}

/* The last elements are the likeliest to be wrong alone, as the remainder of a vector loop. */
static int test_last_elements(input_check *check) {
    sec_test_plan plan = check->plan;
    plan.step.first = check->function->count - SEC_LAST_ELEMENTS;

    sec_judgement judgement;
    return sec_test_and_judge(check->test, &plan, &judgement);
}

static bool wants_jacobian(const input_check *check) {
    const int64_t entries = check->function->count * check->function->y.count;
    return check->run->test_case->checks_jacobian && entries <= SEC_MOST_JACOBIAN_ENTRIES;
}

/* One measurement of slopes serves all outputs, until a confirming test replaces it. */
static int test_jacobian_column(input_check *check, int64_t element) {
    sec_test_plan plan = check->plan;
    plan.directions = SEC_FEWER_DIRECTIONS;
    plan.step.first = element;
    plan.step.end = element + 1;

    bool has_slopes = false;
    for (int64_t j = 0; j < check->function->y.count; j++) {
        plan.first_output = j;
        plan.end_output = j + 1;
        if (!has_slopes) SEC_TRY(sec_direction_set_measure(&check->test->set, &plan));

        sec_score score;
        sec_judgement judgement;
        SEC_TRY(sec_directional_test_rescore(check->test, &plan, &score));
        SEC_TRY(sec_judge_score(check->test, &plan, &score, &judgement));
        has_slopes = !judgement.was_retested;
    }
    return 0;
}

/* Under --thorough: each input element against each output element, so that no entry can hide among the others. */
static int test_jacobian(input_check *check) {
    for (int64_t i = 0; i < check->function->count; i++) SEC_TRY(test_jacobian_column(check, i));
    return 0;
}

typedef struct {
    bool (*applies)(const input_check *check);
    int (*run)(input_check *check);
} further_pass;

/* The passes that follow the main one, in order. */
static const further_pass further_passes[] = {
    {.run = test_each_output_alone, .applies = has_several_outputs},
    {.run = test_along_gradient, .applies = is_coarse_reduction},
    {.run = test_with_proportional_step, .applies = has_unjudged_outputs},
    {.run = test_for_zero_gradient, .applies = may_be_rightly_zero},
    {.run = test_other_step_sizes, .applies = needs_other_steps},
    {.run = test_keeping_ties, .applies = may_have_ties},
    {.run = test_last_elements, .applies = could_miss_one_element},
    {.run = test_jacobian, .applies = wants_jacobian},
};

static int check_input(sec_directional_test *test, const sec_operand *din) {
    sec_function *function = test->function;
    sec_function_choose_input(function, din);

    /* The cases with ordinary values judge a staircase. */
    bool is_staircase;
    SEC_TRY(sec_is_stressed_staircase(function, &is_staircase));
    if (is_staircase) return 0;

    input_check check = {
        .test = test,
        .function = function,
        .run = function->run,
        .sharpness = sec_sharpness_of(function->run, din),
        .has_user_inputs = sec_subject_has_all_inputs(function->run->subject),
    };
    SEC_TRY(test_whole_input(&check));
    for (int p = 0; p < SEC_COUNT(further_passes); p++)
        if (further_passes[p].applies(&check)) SEC_TRY(further_passes[p].run(&check));
    return 0;
}

/* When a fault is to be explained, this goes on past the first wrong gradient, since another may show it more
 * clearly. */
static int check_each_input(sec_function *function) {
    const sec_case_run *run = function->run;
    sec_directional_test test;
    SEC_TRY(sec_directional_test_open(&test, function, &function->pool));

    int found = 0;
    SEC_EACH (din, run->din) {
        const int status = check_input(&test, din);
        if (status == SEC_FOUND && run->test_case->explains && run->finding->is_wrong_value)
            found = status;
        else if (status)
            return status;
    }
    return found;
}

int sec_check_gradients(sec_case_run *run) {
    sec_function function;
    int status = sec_function_open(&function, run);
    if (!status && function.y.count > 0) status = check_each_input(&function);

    sec_function_close(&function);
    return status;
}
