#include "verify/gradient/zero_gradient.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"
#include "verify/exec/generate.h"
#include "verify/gradient/step.h"

/* The upstream gradient of probe p is scaled by 1 + p / this prime, which makes backward round anew. */
static const double GAIN_DIVISOR = 11;

/* A drift is looked at again with a step that is longer, and one that is shorter, by this fraction. */
static const double DRIFT_PROBE = 1. / 16;

static bool is_all_zero(const double *values, int64_t count) {
    return sec_typical_magnitude(values, count) == 0;
}

static bool is_nearly_equal(const double *gradient, const double *nearby, int64_t count) {
    double magnitude = 0;
    double change = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(gradient[i])) continue;
        magnitude += fabs(gradient[i]);
        change += fabs(nearby[i] - gradient[i]);
    }
    return change < SEC_STEADY_CHANGE * magnitude;
}

/* Finds out whether backward claims a slope: it is not zero, and unlike noise it is much the same at nearby points. */
static int has_steady_gradient(sec_function *function, const double *upstream, sec_pool *pool, bool *is_steady) {
    const int64_t count = function->count;
    double *gradient = SEC_NEW(pool, double, count);
    double *direction = SEC_NEW(pool, double, count);
    double *point = SEC_NEW(pool, double, count);
    double *nearby_gradient = SEC_NEW(pool, double, count);
    if (pool->failed) return SEC_FAILED;

    SEC_TRY(sec_function_backward(function, upstream, gradient));
    *is_steady = !is_all_zero(gradient, count);

    const double short_size = sec_standard_step_size(function) / SEC_STEP_RATIO;
    const sec_step step = sec_step_of_all(function, short_size, sec_typical_magnitude(function->x, count));
    for (int probe = 0; probe < SEC_STEADY_PROBES && *is_steady; probe++) {
        sec_draw_direction(function, &step, sec_hash(function->run->test_case->seed, (uint64_t)probe), direction);
        for (int64_t i = 0; i < count; i++) point[i] = function->x[i] + direction[i];

        const double gain = 1 + (probe + 1) / GAIN_DIVISOR;
        SEC_TRY(sec_function_backward_near(function, point, upstream, gain, nearby_gradient));
        *is_steady = is_nearly_equal(gradient, nearby_gradient, count);
    }
    return 0;
}

typedef struct {
    int64_t output;
    double value;
    double roundings; /* how far it is from its value at x */
} output_move;

static output_move largest_move(const sec_function *function, const double *moved_y) {
    const sec_outputs *y = &function->y;
    output_move largest = {0};
    for (int r = 0; r < y->ranges; r++) {
        for (int64_t j = y->range[r].first; j < y->range[r].end; j++) {
            const double rounding = y->range[r].precision.eps * (fabs(y->values[j]) + function->typical_output[j]);
            const double roundings = fabs(moved_y[j] - y->values[j]) / rounding;
            if (roundings > largest.roundings)
                largest = (output_move){.output = j, .value = moved_y[j], .roundings = roundings};
        }
    }
    return largest;
}

/* An output that drifts has only just become visible, and changes little with a slightly different step. Past a kink or
 * a jump it appears suddenly, and noise is erratic. `moved_y` is working memory. */
static int is_drift(sec_function *function, const double *direction, const output_move *move, double *moved_y,
                    bool *drifts) {
    const double allowed_change = SEC_DRIFT_CHANGE * fabs(move->value - function->y.values[move->output]);
    *drifts = move->roundings < SEC_SUDDEN_ROUNDINGS;

    for (int side = 1; side >= -1; side -= 2) {
        SEC_TRY(sec_function_evaluate(function, direction, 1 + side * DRIFT_PROBE, moved_y));
        const bool is_close = fabs(moved_y[move->output] - move->value) < allowed_change;
        if (!is_close) *drifts = false;
    }
    return 0;
}

/* Doubles the step until some output moves visibly, and finds out whether that is a drift. `signs` is as for a step. */
static int has_drifting_output(sec_function *function, const double *signs, sec_pool *pool, bool *drifts) {
    double *direction = SEC_NEW(pool, double, function->count);
    double *moved_y = SEC_NEW(pool, double, function->y.count);
    if (pool->failed) return SEC_FAILED;

    const double typical = sec_typical_magnitude(function->x, function->count);
    sec_step step = sec_step_of_all(function, sec_standard_step_size(function), typical > 0 ? typical : 1);
    step.signs = signs;

    *drifts = false;
    while (step.size <= SEC_LONGEST_DRIFT_STEP) {
        sec_draw_direction(function, &step, function->run->test_case->seed, direction);
        SEC_TRY(sec_function_evaluate(function, direction, 1, moved_y));

        const output_move move = largest_move(function, moved_y);
        if (move.roundings > SEC_VISIBLE_ROUNDINGS) return is_drift(function, direction, &move, moved_y, drifts);
        step.size *= 2;
    }
    return 0;
}

static int has_hidden_slope(sec_function *function, const double *upstream, sec_pool *pool, bool *has_slope) {
    SEC_TRY(has_steady_gradient(function, upstream, pool, has_slope));
    if (*has_slope) return 0;

    SEC_TRY(has_drifting_output(function, NULL, pool, has_slope));
    if (*has_slope) return 0;

    /* Random moves mostly cancel in a sum, so all elements also move upwards together. Zeros have a plus sign. */
    const double *upwards = SEC_NEW(pool, double, function->count);
    if (!upwards) return SEC_FAILED;
    return has_drifting_output(function, upwards, pool, has_slope);
}

int sec_is_gradient_rightly_zero(sec_function *function, const double *upstream, bool *is_zero) {
    sec_pool pool = {0};
    bool has_slope = true;
    const int status = has_hidden_slope(function, upstream, &pool, &has_slope);

    *is_zero = !status && !has_slope;
    sec_pool_free(&pool);
    return status;
}

static bool outputs_differ(const sec_case_run *run, const sec_arrays *a, const sec_arrays *b) {
    SEC_EACH (output, run->out)
        for (int64_t i = 0; i < output->count; i++)
            if (a->out[output->index][i] != b->out[output->index][i]) return true;
    return false;
}

/* Calls the kernel on ordinary values, and again with the chosen input halved. */
static int is_staircase_on_ordinary_values(sec_function *function, sec_pool *pool, bool *is_staircase) {
    sec_case_run *run = function->run;
    const sec_operand *din = function->din;
    sec_arrays ordinary = {0};
    sec_arrays halved = {0};
    SEC_TRY(sec_allocate_arrays(&ordinary, run->arguments, pool));
    SEC_TRY(sec_allocate_arrays(&ordinary, run->results, pool));
    SEC_TRY(sec_allocate_arrays(&halved, run->results, pool));

    sec_generate_arguments(run, SEC_ORDINARY, &ordinary);
    SEC_TRY(sec_harness_run(&run->harness, &ordinary, &ordinary));

    double *x = ordinary.in[din->index];
    for (int64_t i = 0; i < din->count; i++)
        if (sec_spec_allows(din->spec, x[i] / 2)) x[i] /= 2;
    SEC_TRY(sec_harness_run(&run->harness, &ordinary, &halved));

    *is_staircase = is_all_zero(sec_array(&ordinary, din), din->count) && outputs_differ(run, &ordinary, &halved);
    return 0;
}

int sec_is_stressed_staircase(sec_function *function, bool *is_staircase) {
    sec_case_run *run = function->run;
    *is_staircase = false;
    if (run->test_case->values == SEC_ORDINARY || !is_all_zero(function->case_gradient, function->count)) return 0;

    sec_pool pool = {0};
    const int status = is_staircase_on_ordinary_values(function, &pool, is_staircase);
    sec_harness_set_inputs(&run->harness, &run->values);
    sec_pool_free(&pool);
    return status;
}
