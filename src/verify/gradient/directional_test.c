#include "verify/gradient/directional_test.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/gradient/allowance.h"

/* The largest weight of an output, so that backward does not overflow. */
static const double LARGEST_WEIGHT = 0x1p40;
static const double LARGEST_F16_WEIGHT = 16;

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

/* Adds  v . slopes,  the variance that the error bars give it, and the most that backward may add to that. */
static void add_slopes_side(const sec_directional_test *test, const sec_test_plan *plan, int direction,
                            sec_identity *identity) {
    const sec_function *function = test->function;
    const sec_direction_set *set = &test->set;
    double weighted_outputs = 0;
    for (int64_t j = plan->first_output; j < plan->end_output; j++) {
        const double weight = test->upstream[j];
        if (weight == 0) continue;

        const double deviation = weight * (sec_direction_set_bar(set, direction, j) / test->unit);
        const double plausible = weight * (set->plausible_move[j] / test->unit);
        identity->from_slopes += weight * (set->along[direction].slope[j] / test->unit);
        identity->slopes_variance += deviation * deviation;
        identity->largest_backward_variance += plausible * plausible;
        weighted_outputs++;
    }
    identity->coverage = weighted_outputs / (double)(plan->end_output - plan->first_output);

    /* In a stress case, backward may rightly be the rounding of a product of two inputs where forward is saturated. */
    if (function->run->test_case->values != SEC_ORDINARY)
        identity->largest_backward_variance *= pow(function->largest_input, 4);
}

/* A backward pass that rebuilds exp(a - b) from a saved b, as fused attention does, is off by the rounding of b, which
 * may be a product of inputs. On the user's inputs backward's noise is always measured, which shows that rounding
 * unless b comes from the inputs that stay still. */
double sec_relative_gradient_error(const sec_function *function) {
    const sec_precision precision = function->din->precision;
    const double rounding = SEC_GRADIENT_ROUNDINGS[precision.kind] * precision.eps;
    const double largest = function->has_user_inputs ? function->largest_other_input : function->largest_input;
    const double from_log_sum = precision.eps * pow(largest, 2) * SEC_LOG_SUM_ROUNDINGS;
    return fmax(rounding, fmin(from_log_sum, SEC_LARGEST_LOG_SUM_ERROR));
}

/* Adds  backward(v) . d,  and the variance from the rounding of the moved inputs and of the gradient. */
static void add_backward_side(const sec_directional_test *test, sec_identity *identity) {
    const sec_function *function = test->function;
    const sec_precision precision = function->din->precision;
    const double relative_error = sec_relative_gradient_error(function);
    const double x_underflow = function->uses_reference ? 0 : precision.underflow;

    identity->is_gradient_finite = true;
    for (int64_t i = 0; i < function->count; i++) {
        if (test->set.direction[i] == 0) continue;
        const double move = test->set.direction[i] / test->unit;
        const double gradient = test->gradient[i];
        const double term = gradient * move;
        if (!isfinite(gradient)) identity->is_gradient_finite = false;
        identity->from_backward += term;
        identity->squared_terms += term * term;

        const double x_error = fabs(function->x[i]) * function->x_precision.eps * SEC_INPUT_ROUNDINGS + x_underflow;
        const double from_x = gradient * (x_error / test->unit);
        const double from_gradient = (relative_error * fabs(gradient) + precision.underflow) * move;
        identity->rounding_variance += from_x * from_x + from_gradient * from_gradient;
    }
}

static void prepare_direction(sec_directional_test *test, const sec_test_plan *plan, int direction) {
    choose_upstream(test, plan, direction);
    sec_direction_set_redraw(&test->set, &plan->step, direction);
}

int sec_directional_test_revisit(sec_directional_test *test, const sec_test_plan *plan, int direction) {
    prepare_direction(test, plan, direction);
    return sec_function_backward(test->function, test->upstream, test->gradient);
}

int sec_directional_test_measure(sec_directional_test *test, const sec_test_plan *plan) {
    SEC_TRY(sec_direction_set_measure(&test->set, plan));
    return sec_widen_error_bars(&test->set, plan);
}

int sec_directional_test_check_slopes(sec_directional_test *test, const sec_test_plan *plan, bool *has_changed) {
    SEC_TRY(sec_direction_set_check_at_shorter_step(&test->set, plan, has_changed));
    return *has_changed ? sec_widen_error_bars(&test->set, plan) : 0;
}

int sec_directional_test_evaluate(sec_directional_test *test, const sec_test_plan *plan) {
    memset(test->along, 0, sizeof test->along);
    test->unit =
        sec_typical_magnitude(&test->set.pooled_bar[plan->first_output], plan->end_output - plan->first_output);
    const bool all_outputs_are_rough = test->unit == 0;
    if (all_outputs_are_rough) return 0;

    for (int d = 0; d < plan->directions; d++) {
        SEC_TRY(sec_directional_test_revisit(test, plan, d));
        add_slopes_side(test, plan, d, &test->along[d]);
        add_backward_side(test, &test->along[d]);
        if (plan->step.keeps_ties) test->along[d].rounding_variance *= plan->step.tie_size;
    }
    return 0;
}

/* Returns the variance that the latest measurement of backward's errors gives its side of the identity. Where a moved
 * element has left the domain, backward gives NaN, which excuses nothing. */
static double variance_from_backward(const sec_directional_test *test, bool may_add_up) {
    double sum = 0;
    double squares = 0;
    for (int64_t i = 0; i < test->function->count; i++) {
        const double error = test->noise.latest[i];
        if (test->set.direction[i] == 0 || !isfinite(error)) continue;

        const double term = error * (test->set.direction[i] / test->unit);
        sum += term;
        squares += term * term;
    }

    return may_add_up ? fmax(squares, sum * sum) : squares;
}

int sec_directional_test_add_noise(sec_directional_test *test, const sec_test_plan *plan, int direction) {
    sec_identity *identity = &test->along[direction];
    if (identity->has_noise || identity->coverage == 0) return 0;

    prepare_direction(test, plan, direction);
    SEC_TRY(sec_backward_noise_measure(&test->noise, &plan->step, test->set.direction, test->upstream));

    /* Errors cancel along a random direction, but along the gradient those from one kink add up. */
    const bool follows_gradient = plan->step.signs != NULL;
    const bool may_add_up = follows_gradient && sec_function_may_round_over_kink(test->function);
    identity->noise_variance = variance_from_backward(test, may_add_up);
    identity->has_noise = true;
    return 0;
}

/* Rounding may be a fair part of a gradient that nearly cancels, and far above the error bars of a gradient that is
 * large. It cannot be both of those and also take half the bits of any gradient that the outputs could have. */
int sec_directional_test_is_nonlinear(sec_directional_test *test, const sec_test_plan *plan, int direction,
                                      bool *is_nonlinear) {
    const sec_identity *identity = &test->along[direction];
    prepare_direction(test, plan, direction);
    SEC_TRY(sec_backward_nonlinearity_measure(&test->noise, test->upstream));

    const double of_gradient = SEC_MOST_NONLINEARITY * sqrt(identity->squared_terms);
    const double half_the_bits = sec_function_kernel_eps(test->function) * identity->largest_backward_variance;
    const double of_outputs = SEC_GAP_LIMIT * sqrt(fmax(identity->slopes_variance, half_the_bits));
    *is_nonlinear = sqrt(variance_from_backward(test, false)) > fmax(of_gradient, of_outputs);
    return 0;
}
