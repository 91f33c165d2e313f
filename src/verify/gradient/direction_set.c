#include "verify/gradient/direction_set.h"

#include "core/compare.h"
#include "verify/checks/rounding_scale.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

/* The ratio of the two steps that are checked against each other: 2 minus the golden ratio, which is as far as a number
 * can be from any simple fraction, so that both steps cannot be multiples of one period. */
static const double SHORTER_STEP = 0.381966;

int sec_direction_set_open(sec_direction_set *set, sec_function *function, sec_pool *pool) {
    const int64_t outputs = function->y.count;
    *set = (sec_direction_set){
        .function = function,
        .direction = SEC_NEW(pool, double, function->largest_count),
        .pooled_bar = SEC_NEW(pool, double, outputs),
        .pooled_state = SEC_NEW(pool, uint8_t, outputs),
    };

    for (int d = 0; d < SEC_MOST_DIRECTIONS; d++) SEC_TRY(sec_slopes_allocate(&set->along[d], outputs, pool));
    return sec_slopes_allocate(&set->at_shorter_step, outputs, pool);
}

uint64_t sec_direction_set_key(const sec_direction_set *set, int direction) {
    const sec_function *function = set->function;
    const uint64_t input_key = sec_hash(function->run->test_case->seed, (uint64_t)function->din->tensor);
    return sec_hash(input_key, set->directions_drawn + (uint64_t)direction);
}

void sec_direction_set_redraw(sec_direction_set *set, const sec_step *step, int direction) {
    sec_draw_direction(set->function, step, sec_direction_set_key(set, direction), set->direction);
}

/* Returns whether noise far above rounding is to be taken as real detail that the step jumps over, as in x + sin(x) at
 * a large x. On ordinary values at the standard step it is more likely a kernel that rounds coarsely inside, whose
 * slopes are still worth having; unless its gradient of zero says that it is a staircase. */
static bool must_be_strict(const sec_function *function, const sec_step *step) {
    if (function->run->test_case->values != SEC_ORDINARY) return true;
    if (step->size > sec_standard_step_size(function) || step->least_magnitude > SEC_LARGE_INPUT) return true;
    return sec_typical_magnitude(function->case_gradient, function->count) == 0;
}

/* A step that spans a period of the function can look smooth by chance, but a shorter one then gives another slope. */
static int check_at_shorter_step(sec_direction_set *set, sec_stencil_options options, const sec_slopes *slopes) {
    const sec_slopes *shorter = &set->at_shorter_step;
    options.step_factor = SHORTER_STEP;
    SEC_TRY(sec_function_slopes(set->function, set->direction, &options, shorter));

    for (int64_t j = 0; j < set->function->y.count; j++) {
        const double bound = SEC_STEP_AGREEMENT_BARS * (slopes->error_bar[j] + shorter->error_bar[j] / SHORTER_STEP);
        const bool agrees = sec_agree(slopes->slope[j], shorter->slope[j] / SHORTER_STEP, bound);
        if (shorter->state[j] == SEC_OUTPUT_ROUGH || !agrees) sec_mark_rough(slopes, j);
    }
    return 0;
}

/* An output's pooled bar is the mean of its bars without the largest, which may come from a kink. It is rough unless it
 * has a bar along most directions. */
static void pool_error_bars(sec_direction_set *set, int directions) {
    for (int64_t j = 0; j < set->function->y.count; j++) {
        double sum = 0;
        double largest = 0;
        int usable = 0;
        for (int d = 0; d < directions; d++) {
            if (set->along[d].state[j] == SEC_OUTPUT_ROUGH) continue;
            sum += set->along[d].error_bar[j];
            largest = SEC_MAX(largest, set->along[d].error_bar[j]);
            usable++;
        }

        if (2 * usable <= directions) {
            set->pooled_state[j] = SEC_OUTPUT_ROUGH;
            set->pooled_bar[j] = INFINITY;
        } else {
            const double mean_of_rest = usable > 1 ? (sum - largest) / (usable - 1) : largest;
            set->pooled_state[j] = (uint8_t)(largest > 0 ? SEC_OUTPUT_SMOOTH : SEC_OUTPUT_CONSTANT);
            set->pooled_bar[j] = fmax(mean_of_rest, SEC_LARGEST_BAR_WEIGHT * largest);
        }
    }
}

/* What is the same for all elements of one output tensor, while their pooled bars are widened. */
typedef struct {
    const sec_test_plan *plan;
    double eps;           /* of the forward pass that gave the slopes */
    double kernel_eps;    /* of the kernel, if the slopes came from the reference; otherwise 0 */
    double step_length;   /* about how far an element of x moves */
    double typical_slope; /* only with `kernel_eps` */
    double typical_bar;
    double largest_scale; /* of rounding; only when confirming */
} widening;

/* Returns the most that an output could have moved without the stencil seeing it. */
static double bar_of_constant_output(const sec_function *function, const widening *widen, int64_t j) {
    const double kernel_rounding = widen->kernel_eps * widen->step_length;
    double bar = widen->typical_bar;
    if (bar == 0) {
        const double magnitude = function->typical_output[j] != 0 ? function->typical_output[j] : 1;
        bar = (widen->eps + kernel_rounding) * magnitude;
    }

    bar = fmax(bar, widen->eps * fabs(function->y.values[j]));
    if (!widen->plan->is_confirming) return bar;
    return fmax(bar, (SEC_CONSTANT_OUTPUT_ROUNDINGS * widen->eps + kernel_rounding) * widen->largest_scale);
}

/* Slopes from the reference are far sharper than the kernel's backward pass can be, so they get the kernel's
 * rounding. */
static double bar_of_moving_output(const sec_direction_set *set, const widening *widen, int64_t j) {
    double bar = set->pooled_bar[j];
    if (widen->kernel_eps > 0) {
        double steepest = 0;
        for (int d = 0; d < widen->plan->directions; d++) steepest = fmax(steepest, fabs(set->along[d].slope[j]));
        bar += widen->kernel_eps * (steepest + widen->typical_slope) * SEC_REFERENCE_SLOPE_ROUNDINGS;
    }
    if (!widen->plan->is_confirming) return bar;

    const double rounding = (widen->eps + widen->kernel_eps * widen->step_length) * SEC_CANCELLATION_ROUNDINGS;
    return fmax(bar, rounding * set->function->rounding_scale[j]);
}

/* Widens the pooled bars of one output tensor to what correct rounding may hide. */
static void widen_error_bars(sec_direction_set *set, const sec_test_plan *plan, int range_index) {
    const sec_function *function = set->function;
    const sec_output_range *range = &function->y.range[range_index];
    const int64_t count = range->end - range->first;

    widening widen = {.plan = plan, .eps = range->precision.eps};
    if (function->uses_reference) {
        widen.kernel_eps = sec_function_dout(function, range_index)->precision.eps;
        widen.step_length = fmax(plan->step.size, sec_typical_magnitude(set->direction, function->count));
        widen.typical_slope = sec_typical_magnitude(&set->along[0].slope[range->first], count);
    }
    widen.typical_bar =
        sec_typical_magnitude(&set->pooled_bar[range->first], count) + widen.kernel_eps * widen.typical_slope;
    if (plan->is_confirming) widen.largest_scale = sec_largest_rounding_scale(function->run);

    for (int64_t j = range->first; j < range->end; j++) {
        if (set->pooled_state[j] == SEC_OUTPUT_CONSTANT)
            set->pooled_bar[j] = bar_of_constant_output(function, &widen, j);
        if (set->pooled_state[j] == SEC_OUTPUT_SMOOTH) set->pooled_bar[j] = bar_of_moving_output(set, &widen, j);
        if (isinf(set->pooled_bar[j])) set->pooled_state[j] = SEC_OUTPUT_ROUGH;
    }
}

int sec_direction_set_measure(sec_direction_set *set, const sec_test_plan *plan) {
    sec_function *function = set->function;
    set->directions_drawn += SEC_MOST_DIRECTIONS;

    sec_stencil_options options = {.step_factor = 1, .rounding_scale = function->typical_output};
    if (plan->is_confirming) {
        SEC_TRY(sec_function_measure_rounding_scale(function));
        options.rounding_scale = function->rounding_scale;
        options.is_strict = must_be_strict(function, &plan->step);
    }

    for (int d = 0; d < plan->directions; d++) {
        sec_direction_set_redraw(set, &plan->step, d);
        SEC_TRY(sec_function_slopes(function, set->direction, &options, &set->along[d]));
        if (plan->is_confirming) SEC_TRY(check_at_shorter_step(set, options, &set->along[d]));
    }

    pool_error_bars(set, plan->directions);
    for (int r = 0; r < function->y.ranges; r++) widen_error_bars(set, plan, r);
    return 0;
}
