#include "verify/gradient/direction_set.h"

#include "core/compare.h"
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
        .curvature = SEC_NEW(pool, double, outputs),
        .plausible_move = SEC_NEW(pool, double, outputs),
        .first_bar = SEC_NEW(pool, double, outputs),
    };

    for (int d = 0; d < SEC_MOST_DIRECTIONS; d++) SEC_TRY(sec_slopes_allocate(&set->along[d], outputs, pool));
    return sec_slopes_allocate(&set->spare, outputs, pool);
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
    if (step->size > sec_standard_step_size(function)) return true;
    if (sec_typical_magnitude(function->x, function->count) > SEC_LARGE_INPUT) return true;
    return sec_typical_magnitude(function->case_gradient, function->count) == 0;
}

static sec_stencil_options options_for(const sec_function *function, const sec_step *step, double step_factor) {
    return (sec_stencil_options){
        .step_factor = step_factor,
        .rounding_scale = function->rounding_scale,
        .is_strict = must_be_strict(function, step),
    };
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

static void raise_curvatures(sec_direction_set *set) {
    const double *second_difference = set->function->stencil.second_difference;
    for (int64_t j = 0; j < set->function->y.count; j++)
        set->curvature[j] = SEC_MAX(fabs(second_difference[j]), set->curvature[j]);
}

/* An output that only a strict stencil calls rough has a bar too, from the latest direction. */
static void keep_first_bars(sec_direction_set *set) {
    const sec_stencil *stencil = &set->function->stencil;
    for (int64_t j = 0; j < set->function->y.count; j++) {
        const double roughness = sec_stencil_roughness(stencil, j);
        const bool is_noise = roughness <= SEC_SMOOTH_ROUGHNESS * stencil->largest_change[j];
        set->first_bar[j] = is_noise && isfinite(roughness) ? roughness : 0;
        if (set->pooled_state[j] == SEC_OUTPUT_SMOOTH) set->first_bar[j] = set->pooled_bar[j];
    }
}

int sec_direction_set_measure(sec_direction_set *set, const sec_test_plan *plan) {
    const sec_stencil_options options = options_for(set->function, &plan->step, 1);
    set->directions_drawn += SEC_MOST_DIRECTIONS;
    set->is_first = set->input != set->function->din;
    set->input = set->function->din;
    memset(set->curvature, 0, (size_t)set->function->y.count * sizeof *set->curvature);

    for (int d = 0; d < plan->directions; d++) {
        sec_direction_set_redraw(set, &plan->step, d);
        SEC_TRY(sec_function_slopes(set->function, set->direction, &options, &set->along[d]));
        raise_curvatures(set);
    }

    pool_error_bars(set, plan->directions);
    if (set->is_first) keep_first_bars(set);
    return 0;
}

/* Marks as rough the outputs whose slopes at the shorter step disagree, and returns whether there were any. */
static bool mark_disagreements(const sec_slopes *slopes, const sec_slopes *shorter, int64_t outputs) {
    bool has_marked = false;
    for (int64_t j = 0; j < outputs; j++) {
        if (slopes->state[j] == SEC_OUTPUT_ROUGH) continue;
        const double bound = SEC_STEP_AGREEMENT_BARS * (slopes->error_bar[j] + shorter->error_bar[j] / SHORTER_STEP);
        const bool agrees = sec_agree(slopes->slope[j], shorter->slope[j] / SHORTER_STEP, bound);
        if (shorter->state[j] != SEC_OUTPUT_ROUGH && agrees) continue;

        sec_mark_rough(slopes, j);
        has_marked = true;
    }
    return has_marked;
}

int sec_direction_set_check_at_shorter_step(sec_direction_set *set, const sec_test_plan *plan, bool *has_changed) {
    const sec_stencil_options options = options_for(set->function, &plan->step, SHORTER_STEP);
    *has_changed = false;
    for (int d = 0; d < plan->directions; d++) {
        sec_direction_set_redraw(set, &plan->step, d);
        SEC_TRY(sec_function_slopes(set->function, set->direction, &options, &set->spare));
        if (mark_disagreements(&set->along[d], &set->spare, set->function->y.count)) *has_changed = true;
    }

    if (*has_changed) pool_error_bars(set, plan->directions);
    return 0;
}
