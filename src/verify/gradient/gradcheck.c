#include "verify/gradient/gradcheck.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/gradient/confirm.h"
#include "verify/gradient/hidden_kink.h"
#include "verify/gradient/limit.h"
#include "verify/gradient/step_search.h"
#include "verify/gradient/zero_gradient.h"

/* The check of one input's gradient, as the passes hand it on to each other. */
typedef struct {
    sec_directional_test *test;
    sec_function *function;
    const sec_case_run *run;
    sec_sharpness *sharpness; /* in the case's result */

    /* From the main pass. The other passes vary its plan. */
    sec_test_plan plan;
    double main_resolution;
    double main_coverage;
    double claimed_spread; /* 0 unless backward claims a slope */
    bool has_rough_outputs;
    bool has_moving_outputs;

    double latest_coverage; /* of the main pass, or of the proportional one if that has run */
    bool seems_zero;        /* some pass saw no slope */
    sec_limit_evidence evidence;
} input_check;

/* A faint signal suggests a gradient of zero only if the step was not shortened, since a short step hides real slopes
 * too. */
static bool shows_no_slope(const input_check *check, const sec_test_plan *plan, const sec_judgement *judgement) {
    const sec_score *score = &judgement->score;
    if (score->gap >= SEC_NOISE_GAP || judgement->has_seen_slope) return false;
    if (score->signal == 0) return true;
    return score->signal < SEC_NOISE_GAP && plan->step.size >= sec_standard_step_size(check->function);
}

/* Returns the relative error at which a test that passed would have failed, whether that error were one factor or noise
 * in each element. Along random directions those two make the same gap, which the spread tells with less luck than the
 * signal does. That is not so where the error bars grow with the slopes, as those from a reference do. */
static double resolution_of(const sec_function *function, const sec_test_plan *plan, const sec_judgement *judgement) {
    const sec_score *score = &judgement->score;
    const bool is_random = !plan->step.signs && !plan->step.keeps_ties;
    double strength = score->spread - score->gap;
    if (!is_random || function->uses_reference) strength = fmin(strength, score->signal);

    /* A gap that is left over may be noise, which a confirming test would measure and allow for. */
    if (!judgement->was_retested) strength /= fmax(1, score->gap);
    return strength > 0 ? SEC_GAP_LIMIT / strength : INFINITY;
}

static bool moves_most_inputs(const sec_directional_test *test) {
    int64_t moved = 0;
    for (int64_t i = 0; i < test->function->count; i++) moved += test->set.direction[i] != 0;
    return (double)moved >= SEC_LEAST_COVERAGE * (double)test->function->count;
}

/* Records how sharp the latest test was, if it covered most of the input and of the outputs. */
static void record_resolution(input_check *check, const sec_test_plan *plan, const sec_judgement *judgement) {
    const sec_function *function = check->function;
    const sec_score *score = &judgement->score;
    if (score->has_lost_direction) check->evidence.has_lost_direction = true;
    if (score->has_lost_direction || score->coverage < SEC_LEAST_COVERAGE || !moves_most_inputs(check->test)) return;

    /* Elements with a NaN gradient do not move, and on the user's inputs no other case will judge them. */
    if (function->has_user_inputs && sec_has_nan(function->case_gradient, function->count)) return;

    const double resolution = resolution_of(function, plan, judgement);
    if (resolution < check->evidence.resolution) {
        check->evidence.resolution = resolution;
        check->evidence.is_backward_noisy = judgement->is_backward_noisy;
        check->evidence.keeps_ties = plan->step.keeps_ties;
    }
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
    return check->run->test_case->is_at_model_size || check->run->elements > SEC_MOST_ELEMENTS_FOR_ALL_DIRECTIONS;
}

/* The main pass: all elements of the input against all outputs, at the best step. */
static int test_whole_input(input_check *check, const sec_rated_step *best) {
    check->has_rough_outputs = best->usable_fraction < SEC_FULL_COVERAGE;

    const bool uses_fewer_directions = is_huge(check) && !check->run->test_case->forces_gradcheck;
    check->plan = (sec_test_plan){
        .step = best->step,
        .directions = uses_fewer_directions ? SEC_FEWER_DIRECTIONS : SEC_DIRECTIONS,
        .first_output = 0,
        .end_output = check->function->y.count,
    };
    sec_judgement judgement;
    SEC_TRY(sec_test_and_judge(check->test, &check->plan, &judgement));
    record_resolution(check, &check->plan, &judgement);

    check->main_coverage = judgement.score.coverage;
    check->latest_coverage = check->main_coverage;
    check->main_resolution = check->evidence.resolution;
    if (judgement.claims_slope) check->claimed_spread = judgement.score.spread;
    check->has_moving_outputs = best->bits > 0 || check->test->set.shows_slope;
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
        SEC_TRY(sec_directional_test_evaluate(check->test, &plan));
        scores[r] = sec_directional_test_score(check->test, &plan);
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

static bool may_have_kinks_within_rounding(const input_check *check) {
    return check->evidence.is_backward_noisy && sec_is_step_below_rounding(check->function, &check->plan.step);
}

/* A reference can take a step between two kinks that lie within a rounding of the kernel's x. They then count as noise
 * of backward, in all outputs. At a step that crosses them, only the outputs that have them lose their weight. */
static int test_across_close_kinks(input_check *check) {
    sec_test_plan plan = check->plan;
    plan.step.size = SEC_SHORTEST_SEARCHED_STEP * check->function->din->precision.eps;
    plan.step.least_magnitude = 0;

    double coverage;
    return test_and_record(check, &plan, &coverage);
}

/* Against a reference's slopes, no step is sharper than the kernel's own rounding allows. */
static bool is_sharp(const input_check *check) {
    const double resolution = check->evidence.resolution;
    if (check->function->uses_reference && resolution <= 2 * sec_best_resolution(check->function)) return true;
    return resolution <= SEC_SHARP_RESOLUTION;
}

static bool is_blunt_on_tiny_values(const input_check *check) {
    const sec_step *step = &check->plan.step;
    const bool has_tiny_step = check->run->test_case->values == SEC_TINY && step->least_magnitude < SEC_SMALL_INPUT;
    return has_tiny_step && check->evidence.resolution > SEC_LOW_RESOLUTION_WITHOUT_REFERENCE;
}

/* The outputs for tiny values are allowed the rounding of ordinary ones, which only a move of ordinary size exceeds. */
static int test_with_absolute_step(input_check *check) {
    sec_test_plan plan = check->plan;
    plan.step = sec_step_of_all(check->function, sec_standard_step_size(check->function), 1);

    double coverage;
    return test_and_record(check, &plan, &coverage);
}

/* Returns the size of step at which the move that backward claims would be plain. */
static double size_that_shows_claim(const input_check *check) {
    return check->plan.step.size * 2 * SEC_PLAINLY_WRONG_GAP / check->claimed_spread;
}

static bool claims_unseen_slope(const input_check *check) {
    if (!check->function->has_user_inputs || check->has_moving_outputs || check->has_rough_outputs) return false;
    if (check->claimed_spread == 0 || check->claimed_spread >= SEC_PLAINLY_WRONG_GAP) return false;
    return size_that_shows_claim(check) <= SEC_LONGEST_SEARCHED_STEP;
}

/* No output has moved, though backward says that some do. At a long enough step, either they move or it is wrong. */
static int test_claimed_slope(input_check *check) {
    sec_test_plan plan = check->plan;
    plan.step.size = size_that_shows_claim(check);

    sec_judgement judgement;
    return sec_test_and_judge(check->test, &plan, &judgement);
}

static bool may_be_rightly_zero(const input_check *check) {
    return check->seems_zero && !check->sharpness->is_rightly_zero;
}

/* A gradient of zero has no resolution, so it needs another kind of evidence. */
static int test_for_zero_gradient(input_check *check) {
    return sec_is_gradient_rightly_zero(check->function, check->test->upstream, &check->sharpness->is_rightly_zero);
}

static bool needs_other_steps(const input_check *check) {
    return check->function->has_user_inputs && !check->sharpness->is_rightly_zero;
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
        if (is_sharp(check) && !may_cover_more) continue;

        double coverage;
        SEC_TRY(test_and_record(check, &plan, &coverage));
        best_coverage = fmax(best_coverage, coverage);
    }
    return 0;
}

static bool may_have_ties(const input_check *check) {
    if (check->function->has_user_inputs)
        return has_unjudged_outputs(check) || check->main_resolution > SEC_SHARP_RESOLUTION;
    return check->run->test_case->values == SEC_TIES && has_unjudged_outputs(check);
}

/* A maximum has a kink at a tie, but is smooth along a direction that keeps the tie. So the tied elements may share the
 * gradient in any way, but their shares must add up. */
static int test_keeping_ties(input_check *check) {
    sec_ties ties;
    SEC_TRY(sec_measure_ties(check->function, &ties));
    if (!ties.exist) return 0;

    sec_test_plan plan = check->plan;
    plan.step = sec_step_of_all(check->function, sec_standard_step_size(check->function) / SEC_STEP_RATIO, 0);
    plan.step.keeps_ties = true;
    plan.step.tie_size = ties.size;

    sec_judgement judgement;
    SEC_TRY(sec_test_and_judge(check->test, &plan, &judgement));
    check->evidence.is_smoother_keeping_ties = judgement.score.coverage > check->main_coverage;
    if (check->function->has_user_inputs) record_resolution(check, &plan, &judgement);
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
        if (!has_slopes) SEC_TRY(sec_directional_test_measure(check->test, &plan));

        SEC_TRY(sec_directional_test_evaluate(check->test, &plan));

        const sec_score score = sec_directional_test_score(check->test, &plan);
        sec_judgement judgement;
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
    {.run = test_across_close_kinks, .applies = may_have_kinks_within_rounding},
    {.run = test_with_absolute_step, .applies = is_blunt_on_tiny_values},
    {.run = test_claimed_slope, .applies = claims_unseen_slope},
    {.run = test_for_zero_gradient, .applies = may_be_rightly_zero},
    {.run = test_other_step_sizes, .applies = needs_other_steps},
    {.run = test_keeping_ties, .applies = may_have_ties},
    {.run = test_last_elements, .applies = could_miss_one_element},
    {.run = test_jacobian, .applies = wants_jacobian},
};

/* The case's result may already hold a sharper resolution, from a reference. */
static int record_sharpness(const input_check *check) {
    sec_sharpness *sharpness = check->sharpness;
    const double resolution = check->evidence.resolution;
    if (isfinite(sharpness->resolution) && sharpness->resolution <= resolution) return 0;

    sharpness->resolution = resolution;
    sharpness->is_summed_over_ties = check->evidence.keeps_ties;
    if (sharpness->is_rightly_zero) return 0;
    return sec_find_limit(check->function, &check->plan.step, &check->evidence, &sharpness->limit);
}

static int run_each_pass(input_check *check, const sec_rated_step *best) {
    SEC_TRY(test_whole_input(check, best));
    for (int p = 0; p < SEC_COUNT(further_passes); p++)
        if (further_passes[p].applies(check)) SEC_TRY(further_passes[p].run(check));
    return 0;
}

/* At a hidden kink, finite differences that break the ties contradict every backward pass. Their finding is then taken
 * back, and the pass that keeps the ties decides alone. */
static int run_passes_allowing_for_ties(input_check *check, const sec_rated_step *best) {
    sec_case_run *run = check->function->run;
    const sec_finding earlier_finding = *run->finding;
    const double earlier_bound_fraction = run->result->bound_fraction;

    const int status = run_each_pass(check, best);
    if (status != SEC_FOUND || !run->finding->is_wrong_value) return status;

    bool has_kink;
    SEC_TRY(sec_has_hidden_kink_at_ties(check->function, &best->step, &has_kink));
    if (!has_kink) return status;

    *run->finding = earlier_finding;
    run->result->bound_fraction = earlier_bound_fraction;
    check->evidence = (sec_limit_evidence){.resolution = INFINITY};
    return test_keeping_ties(check);
}

static int run_passes(sec_directional_test *test, const sec_rated_step *best) {
    sec_function *function = test->function;
    input_check check = {
        .test = test,
        .function = function,
        .run = function->run,
        .sharpness = sec_sharpness_of(function->run, function->din),
        .evidence.resolution = INFINITY,
    };

    SEC_TRY(run_passes_allowing_for_ties(&check, best));
    return record_sharpness(&check);
}

/* Checks an input by the kernel's own forward pass if that shows more of its slopes than the reference did. */
static int check_if_better(sec_function *own, const sec_operand *din, const sec_rated_step *of_reference,
                           bool *is_better) {
    sec_rated_step best;
    sec_function_choose_input(own, din);
    SEC_TRY(sec_search_step(own, &best));
    *is_better = best.quality > of_reference->quality || best.bits > of_reference->bits;
    if (!*is_better) return 0;

    sec_directional_test test;
    SEC_TRY(sec_directional_test_open(&test, own, &own->pool));
    return run_passes(&test, &best);
}

/* A reference that rounds to a narrow type inside is no wider than the kernel, whatever it returns. */
static int try_own_forward(const sec_function *function, const sec_rated_step *of_reference, bool *is_better) {
    sec_case_run *run = function->run;
    sec_function own;
    int status = sec_function_open(&own, run, false);
    if (!status) status = check_if_better(&own, function->din, of_reference, is_better);

    sec_function_close(&own);
    sec_harness_set_inputs(&run->harness, &run->values);
    return status;
}

static int check_input(sec_directional_test *test, const sec_operand *din) {
    sec_function *function = test->function;
    sec_function_choose_input(function, din);

    /* The cases with ordinary values judge a staircase. */
    bool is_staircase;
    SEC_TRY(sec_is_stressed_staircase(function, &is_staircase));
    if (is_staircase) return 0;

    sec_rated_step best;
    SEC_TRY(sec_search_step(function, &best));

    bool is_done = false;
    const bool has_full_precision = din->precision.kind == SEC_FULL_PRECISION;
    if (function->uses_reference && has_full_precision && best.bits < SEC_LEAST_REFERENCE_BITS)
        SEC_TRY(try_own_forward(function, &best, &is_done));
    return is_done ? 0 : run_passes(test, &best);
}

/* When a sweep's fault is to be explained, this goes on past the first wrong gradient, since another may show it more
 * clearly. On the user's inputs that would multiply the cost of a failure. */
static int check_each_input(sec_function *function) {
    const sec_case_run *run = function->run;
    sec_directional_test test;
    SEC_TRY(sec_directional_test_open(&test, function, &function->pool));

    const bool goes_on = run->test_case->explains && !function->has_user_inputs;
    int found = 0;
    SEC_EACH (din, run->din) {
        const int status = check_input(&test, din);
        if (status == SEC_FOUND && goes_on && run->finding->is_wrong_value)
            found = status;
        else if (status)
            return status;
    }
    return found;
}

int sec_check_gradients(sec_case_run *run) {
    sec_function function;
    int status = sec_function_open(&function, run, sec_wants_slopes_from_reference(run));
    if (!status && function.y.count > 0) status = check_each_input(&function);

    sec_function_close(&function);
    return status;
}
