/* The verdict is already decided, so the numbers in this file choose only its words. */
#include "verify/gradient/limit.h"

#include "verify/checks/thresholds.h"
#include "verify/gradient/directional_test.h"

/* A resolution within this factor of what the dtype allows needs no other explanation. */
static const double NEAR_BEST = 16;

/* The weights of a third difference, and the roundings of an output up to which that shows no noise. */
static const double third_difference_weights[] = {-1, 3, -3, 1};
static const double QUIET_ROUNDINGS = 32;

/* The search for a step shrinks it until a kink is lost in rounding. One of so many roundings still shows it. */
static const double KINK_SHOWING_ROUNDINGS = 4096;

/* The fraction of the outputs that must be unclean, for that to be the limit. */
static const double MANY_OUTPUTS = 0.25;

static bool has_nonfinite(const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return true;
    return false;
}

double sec_best_resolution(const sec_function *function) {
    const sec_precision precision = function->din->precision;
    const double eps = sec_function_kernel_eps(function);
    if (function->uses_reference) return SEC_GAP_LIMIT * SEC_REFERENCE_SLOPE_ROUNDINGS[precision.kind] * eps * 2;
    return SEC_GAP_LIMIT * eps / sec_standard_step_size(function);
}

/* Returns whether most elements of x equal the element at the same place in another input. */
static bool ties_with_other_input(const sec_function *function) {
    const sec_case_run *run = function->run;
    SEC_EACH (other, run->in) {
        if (other->index == function->din->index || !sec_spec_is_real(other->spec) || other->count == 0) continue;

        const double *values = sec_array(&run->values, other);
        int64_t equal = 0;
        for (int64_t i = 0; i < function->count; i++) equal += function->x[i] == values[i % other->count];
        if ((double)equal >= MANY_OUTPUTS * (double)function->count) return true;
    }
    return false;
}

typedef struct {
    double unclean; /* outputs that are far rougher than their rounding */
    double noisy;   /* those of them that are also rough on one side of x, at a shorter step */
} output_counts;

typedef struct {
    sec_function *function;
    double *direction;
    sec_slopes slopes;
    double *moved_y;
    double *third_difference;
} roughness_probe;

static int measure_third_difference(roughness_probe *probe) {
    sec_function *function = probe->function;
    for (int point = 0; point < SEC_COUNT(third_difference_weights); point++) {
        SEC_TRY(sec_function_evaluate(function, probe->direction, (point + 1) / SEC_STEP_RATIO, probe->moved_y));
        for (int64_t j = 0; j < function->y.count; j++)
            probe->third_difference[j] += third_difference_weights[point] * probe->moved_y[j];
    }
    return 0;
}

/* Beside a kink or a jump a function is smooth, while noise is everywhere. */
static int count_rough_outputs(roughness_probe *probe, const sec_step *step, output_counts *counts) {
    sec_function *function = probe->function;
    const sec_stencil_options options = {.step_factor = 1, .rounding_scale = function->typical_output};
    sec_draw_direction(function, step, function->run->test_case->seed, probe->direction);
    SEC_TRY(sec_function_slopes(function, probe->direction, &options, &probe->slopes));
    SEC_TRY(measure_third_difference(probe));

    const double eps = sec_function_eps(function);
    for (int64_t j = 0; j < function->y.count; j++) {
        const double change = function->stencil.largest_change[j];
        const double rounding = eps * (fabs(function->y.values[j]) + function->typical_output[j] + change);
        const bool is_rough = probe->slopes.state[j] == SEC_OUTPUT_ROUGH;
        if (!is_rough && probe->slopes.error_bar[j] <= SEC_CLEAN_ROUNDINGS * rounding) continue;

        counts->unclean++;
        if (fabs(probe->third_difference[j]) > QUIET_ROUNDINGS * rounding) counts->noisy++;
    }
    return 0;
}

static int probe_outputs(sec_function *function, const sec_step *main_step, output_counts *counts) {
    sec_pool pool = {0};
    roughness_probe probe = {
        .function = function,
        .direction = SEC_NEW(&pool, double, function->count),
        .moved_y = SEC_NEW(&pool, double, function->y.count),
        .third_difference = SEC_NEW(&pool, double, function->y.count),
    };
    sec_step step = *main_step;
    step.size = fmax(step.size, KINK_SHOWING_ROUNDINGS * sec_function_eps(function));
    step.size = fmin(step.size, sec_standard_step_size(function));

    int status = sec_slopes_allocate(&probe.slopes, function->y.count, &pool);
    if (!status) status = count_rough_outputs(&probe, &step, counts);
    sec_pool_free(&pool);
    return status;
}

static sec_limit limit_of_blunt_check(const sec_function *function, const sec_limit_evidence *evidence,
                                      const output_counts *counts) {
    if (counts->unclean >= MANY_OUTPUTS * (double)function->y.count) {
        if (evidence->is_smoother_keeping_ties) return SEC_LIMITED_BY_TIES;
        if (2 * counts->noisy > counts->unclean) return SEC_LIMITED_BY_NOISY_OUTPUT;
        return ties_with_other_input(function) ? SEC_LIMITED_BY_TIES : SEC_LIMITED_BY_KINKS;
    }

    const double from_gradient = SEC_GAP_LIMIT * sec_relative_gradient_error(function);
    if (evidence->is_backward_noisy || evidence->resolution < 2 * from_gradient) return SEC_LIMITED_BY_ROUNDING;
    return SEC_LIMITED_BY_HIDDEN_SLOPE;
}

int sec_find_limit(sec_function *function, const sec_step *step, const sec_limit_evidence *evidence, sec_limit *limit) {
    *limit = SEC_LIMITED_BY_DTYPE;
    if (evidence->resolution <= NEAR_BEST * sec_best_resolution(function)) return 0;

    const bool gives_nonfinite = evidence->has_lost_direction ||
                                 has_nonfinite(function->case_gradient, function->count) ||
                                 has_nonfinite(function->y.values, function->y.count);
    if (gives_nonfinite && isinf(evidence->resolution)) {
        *limit = SEC_LIMITED_BY_NONFINITE;
        return 0;
    }

    output_counts counts = {0};
    SEC_TRY(probe_outputs(function, step, &counts));
    *limit = limit_of_blunt_check(function, evidence, &counts);
    return 0;
}
