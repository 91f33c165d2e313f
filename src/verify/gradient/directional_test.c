#include "verify/gradient/directional_test.h"

#include "verify/checks/rounding_scale.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

/* The largest weight of an output, so that backward does not overflow. */
static const double LARGEST_WEIGHT = 0x1p40;
static const double LARGEST_F16_WEIGHT = 16;

/* The two sides of the identity along one direction, in units of the test's `unit`. */
typedef struct {
    double from_slopes;
    double from_backward;
    double variance; /* of their difference */
    double weighted_outputs;
} identity_sides;

int sec_directional_test_open(sec_directional_test *test, sec_function *function, sec_pool *pool) {
    *test = (sec_directional_test){
        .function = function,
        .upstream = SEC_NEW(pool, double, function->y.count),
        .gradient = SEC_NEW(pool, double, function->largest_count),
    };

    SEC_TRY(sec_direction_set_open(&test->set, function, pool));
    return sec_backward_noise_open(&test->noise, function, pool);
}

/* Returns the weight of a constant output, such that all of those together weigh no more than the outputs that moved.
 * They can only show a gradient that should not be there, and must not drown a fault in the rest. */
static double constant_output_weight(const sec_direction_set *set, const sec_test_plan *plan) {
    double constant = 0;
    double moving = 0;
    for (int64_t j = plan->first_output; j < plan->end_output; j++) {
        if (set->pooled_state[j] == SEC_OUTPUT_CONSTANT) constant++;
        if (set->pooled_state[j] == SEC_OUTPUT_SMOOTH) moving++;
    }

    if (moving == 0 || constant <= moving) return 1;
    return sqrt(moving / constant);
}

/* Fills in the upstream gradient for one direction, rounded as the kernel will see it. */
static void choose_upstream(sec_directional_test *test, const sec_test_plan *plan, int direction) {
    const sec_function *function = test->function;
    const sec_direction_set *set = &test->set;
    const double constant_weight = constant_output_weight(set, plan);

    /* A step whose signs follow a gradient needs the signs of the upstream gradient that gave that gradient. */
    const uint64_t key = plan->step.signs ? function->run->test_case->seed : ~sec_direction_set_key(set, direction);

    memset(test->upstream, 0, (size_t)function->y.count * sizeof *test->upstream);
    for (int r = 0; r < function->y.ranges; r++) {
        const int64_t first = SEC_MAX(plan->first_output, function->y.range[r].first);
        const int64_t end = SEC_MIN(plan->end_output, function->y.range[r].end);
        if (first >= end) continue;

        const secant_dtype dtype = sec_function_dout(function, r)->shape.dtype;
        const bool is_f16 = dtype == SECANT_F16 || function->run->subject->kernel.dtype == SECANT_F16;
        const double largest_weight = is_f16 ? LARGEST_F16_WEIGHT : LARGEST_WEIGHT;
        for (int64_t j = first; j < end; j++) {
            const double weight = test->unit / sec_direction_set_bar(set, direction, j);
            test->upstream[j] = sec_jitter(key, (uint64_t)j) * SEC_MIN(weight, largest_weight);
            if (set->pooled_state[j] == SEC_OUTPUT_CONSTANT) test->upstream[j] *= constant_weight;
        }
        sec_round(&test->upstream[first], dtype, end - first);
    }
}

/* Adds  v . slopes,  and the variance that the error bars give it. */
static void add_slopes_side(const sec_directional_test *test, const sec_test_plan *plan, int direction,
                            identity_sides *sides) {
    const double *slope = test->set.along[direction].slope;
    for (int64_t j = plan->first_output; j < plan->end_output; j++) {
        const double weight = test->upstream[j];
        if (weight == 0) continue;

        const double deviation = weight * (sec_direction_set_bar(&test->set, direction, j) / test->unit);
        sides->from_slopes += weight * (slope[j] / test->unit);
        sides->variance += deviation * deviation;
        sides->weighted_outputs++;
    }
}

/* Returns the relative error that a correct backward pass may have in each element of the gradient. One that rebuilds
 * exp(a - b) from a saved b, as fused attention does, is off by the rounding of b, which may be a product of inputs. */
static double relative_gradient_error(const sec_function *function, const sec_test_plan *plan) {
    const sec_precision precision = function->din->precision;
    const double rounding = SEC_GRADIENT_ROUNDINGS[precision.kind] * precision.eps;
    if (!plan->is_confirming) return rounding;

    const double largest_input = sec_largest_rounding_scale(function->run);
    const double from_log_sum = precision.eps * largest_input * largest_input * SEC_LOG_SUM_ROUNDINGS;
    return fmax(rounding, fmin(from_log_sum, SEC_LARGEST_LOG_SUM_ERROR));
}

/* Adds  backward(v) . d,  and the variance from the rounding of the moved inputs and of the gradient. */
static void add_backward_side(const sec_directional_test *test, const sec_test_plan *plan, identity_sides *sides) {
    const sec_function *function = test->function;
    const sec_precision precision = function->din->precision;
    const double relative_error = relative_gradient_error(function, plan);
    const double x_underflow = function->uses_reference ? 0 : precision.underflow;

    for (int64_t i = 0; i < function->count; i++) {
        if (test->set.direction[i] == 0) continue;
        const double move = test->set.direction[i] / test->unit;
        const double gradient = test->gradient[i];
        sides->from_backward += gradient * move;

        const double x_error = fabs(function->x[i]) * function->x_precision.eps * SEC_INPUT_ROUNDINGS + x_underflow;
        const double noise = plan->is_confirming ? sec_backward_noise_at(&test->noise, i, gradient) : 0;
        const double gradient_error = relative_error * fabs(gradient) + precision.underflow + noise;
        const double from_x = gradient * (x_error / test->unit);
        const double from_gradient = gradient_error * move;
        sides->variance += from_x * from_x + from_gradient * from_gradient;
    }
}

/* Measures backward's noise along a direction, and leaves that direction drawn. The first direction of a set has no
 * earlier measurements to be pooled with, so it gets some along the directions after it. */
static int measure_noise(sec_directional_test *test, const sec_test_plan *plan, int direction) {
    int extra = 0;
    if (direction == 0) {
        sec_backward_noise_reset(&test->noise);
        extra = SEC_EXTRA_NOISE_MEASUREMENTS;
    }

    for (int d = direction + extra; d >= direction; d--) {
        sec_direction_set_redraw(&test->set, &plan->step, d);
        SEC_TRY(sec_backward_noise_measure(&test->noise, test->set.direction, plan->step.size, test->upstream));
    }
    return 0;
}

static int evaluate_identity(sec_directional_test *test, const sec_test_plan *plan, int direction,
                             identity_sides *sides) {
    *sides = (identity_sides){0};
    choose_upstream(test, plan, direction);
    add_slopes_side(test, plan, direction, sides);

    sec_direction_set_redraw(&test->set, &plan->step, direction);
    if (plan->is_confirming) SEC_TRY(measure_noise(test, plan, direction));
    SEC_TRY(sec_function_backward(test->function, test->upstream, test->gradient));
    add_backward_side(test, plan, sides);
    return 0;
}

/* Sums over the directions that could be judged. Gaps and signals are in standard deviations. */
typedef struct {
    double directions;
    double squared_gaps;
    double squared_signals;
    double products; /* of gap and signal */
    double weighted_outputs;
} score_sums;

static void add_direction(score_sums *sums, const identity_sides *sides) {
    const double deviation = sqrt(sides->variance);
    if (deviation == 0 || !isfinite(sides->from_backward + sides->from_slopes + deviation)) return;

    const double gap = (sides->from_backward - sides->from_slopes) / deviation;
    const double signal = sides->from_slopes / deviation;
    sums->directions++;
    sums->squared_gaps += gap * gap;
    sums->squared_signals += signal * signal;
    sums->products += gap * signal;
    sums->weighted_outputs += sides->weighted_outputs;
}

static sec_score score_of(const score_sums *sums, const sec_test_plan *plan) {
    if (2 * sums->directions <= plan->directions) return (sec_score){0};

    /* The least-squares fit of  gap = excess * signal. */
    const double excess = sums->squared_signals ? sums->products / sums->squared_signals : 0;
    const double unexplained = fmax(0, sums->squared_gaps - excess * sums->products);
    return (sec_score){
        .gap = sqrt(sums->squared_gaps / sums->directions),
        .signal = sqrt(sums->squared_signals / sums->directions),
        .coverage = sums->weighted_outputs / sums->directions / (double)(plan->end_output - plan->first_output),
        .best_factor = 1 + excess,
        .gap_after_factor = sqrt(unexplained / sums->directions),
    };
}

static bool moves_most_inputs(const sec_directional_test *test) {
    int64_t moved = 0;
    for (int64_t i = 0; i < test->function->count; i++) moved += test->set.direction[i] != 0;
    return (double)moved >= SEC_LEAST_COVERAGE * (double)test->function->count;
}

int sec_directional_test_rescore(sec_directional_test *test, const sec_test_plan *plan, sec_score *score) {
    *score = (sec_score){0};
    test->unit =
        sec_typical_magnitude(&test->set.pooled_bar[plan->first_output], plan->end_output - plan->first_output);
    const bool all_outputs_are_rough = test->unit == 0;
    if (all_outputs_are_rough) return 0;

    score_sums sums = {0};
    for (int d = 0; d < plan->directions; d++) {
        identity_sides sides;
        SEC_TRY(evaluate_identity(test, plan, d, &sides));
        add_direction(&sums, &sides);
    }

    *score = score_of(&sums, plan);
    score->moves_most_inputs = moves_most_inputs(test);
    return 0;
}

int sec_directional_test_run(sec_directional_test *test, const sec_test_plan *plan, sec_score *score) {
    SEC_TRY(sec_direction_set_measure(&test->set, plan));
    return sec_directional_test_rescore(test, plan, score);
}
