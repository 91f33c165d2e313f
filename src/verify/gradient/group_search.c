/* The kernel has already failed, so the numbers in this file shape only its diagnosis. */
#include "verify/gradient/group_search.h"

#include "core/compare.h"

/* The fraction of the step at which a central difference is taken. It has more truncation error than the stencil. */
static const double CENTRAL_STEP = 0.25;

/* Stands for all elements in memory order, in place of an axis. */
enum { IN_MEMORY = -1 };

/* The elements whose places along an axis are from `first` up to `end`. */
typedef struct {
    int axis;
    int64_t first;
    int64_t end;
} group;

static int64_t place_of(const sec_function *function, int axis, int64_t element) {
    return axis == IN_MEMORY ? element : sec_operand_coordinate(function->din, axis, element);
}

/* Puts a group's part of the failed direction in `move`, and returns the change of  v . y  that backward claims. */
static double move_group(sec_element_gradients *known, const group *chosen) {
    const sec_directional_test *test = known->test;
    double claimed = 0;
    for (int64_t i = 0; i < known->function->count; i++) {
        const int64_t place = place_of(known->function, chosen->axis, i);
        const bool is_in_group = place >= chosen->first && place < chosen->end;
        known->move[i] = is_in_group ? test->set.direction[i] : 0;
        if (known->move[i] != 0) claimed += test->gradient[i] * known->move[i];
    }
    return claimed;
}

/* Gives how far backward is from a central difference for a group, and leaves each output's slope in the spare. */
static int measure_residual(sec_element_gradients *known, const group *chosen, double *residual) {
    sec_function *function = known->function;
    const double *upstream = known->test->upstream;
    double *slope = known->test->set.spare.slope;
    double *below = known->test->set.spare.error_bar;
    *residual = move_group(known, chosen);
    SEC_TRY(sec_function_evaluate(function, known->move, CENTRAL_STEP, slope));
    SEC_TRY(sec_function_evaluate(function, known->move, -CENTRAL_STEP, below));

    for (int64_t j = 0; j < function->y.count; j++) {
        slope[j] = (slope[j] - below[j]) / (2 * CENTRAL_STEP);
        if (upstream[j] != 0 && isfinite(slope[j])) *residual -= upstream[j] * slope[j];
    }
    return 0;
}

/* Returns the standard deviation of a residual, from how the latest central differences, of all elements, differ from
 * the stencil's slopes. */
static double deviation_of_residual(const sec_element_gradients *known) {
    const sec_directional_test *test = known->test;
    const sec_identity *identity = &test->along[known->worst_direction];
    const double *by_stencil = test->set.along[known->worst_direction].slope;
    double variance = identity->slopes_variance + identity->rounding_variance;
    for (int64_t j = 0; j < known->function->y.count; j++) {
        const double error = test->upstream[j] * (test->set.spare.slope[j] - by_stencil[j]) / test->unit;
        if (isfinite(error)) variance += error * error;
    }
    return test->unit * sqrt(variance);
}

int sec_find_suspect(sec_element_gradients *known, int64_t *suspect) {
    group range = {.axis = IN_MEMORY, .first = known->plan->step.first, .end = known->plan->step.end};
    double residual;
    SEC_TRY(measure_residual(known, &range, &residual));
    const double plain = SEC_WRONG_ELEMENT_DEVIATIONS * deviation_of_residual(known);

    while (range.end - range.first > 1) {
        const group lower = {.axis = IN_MEMORY, .first = range.first, .end = (range.first + range.end) / 2};
        double of_lower;
        SEC_TRY(measure_residual(known, &lower, &of_lower));

        const double of_upper = residual - of_lower;
        if (fabs(of_lower) > fmin(plain, fabs(of_upper))) {
            range.end = lower.end;
            residual = of_lower;
        } else {
            range.first = lower.end;
            residual = of_upper;
        }
    }

    *suspect = range.first;
    return 0;
}

/* If a group's sum is right, each of its elements is right to within the bound of that sum. */
static int clear_if_right(sec_element_gradients *known, const group *chosen, bool *is_right) {
    const sec_directional_test *test = known->test;
    const double claimed = move_group(known, chosen);
    double change;
    double deviation;
    SEC_TRY(sec_measure_weighted_change(known, &change, &deviation));

    const double rounding = test->unit * sqrt(test->along[known->worst_direction].rounding_variance);
    const double bound = SEC_WRONG_ELEMENT_DEVIATIONS * hypot(deviation, rounding);
    *is_right = isfinite(bound) && sec_agree(claimed, change, bound);
    if (!*is_right) return 0;

    for (int64_t i = 0; i < known->function->count; i++) {
        if (known->move[i] == 0 || isfinite(known->bound[i])) continue;
        known->expected[i] = test->gradient[i];
        known->bound[i] = bound / fabs(known->move[i]);
    }
    return 0;
}

int sec_clear_elements_before(sec_element_gradients *known, int64_t wrong_element) {
    const sec_function *function = known->function;
    bool is_right = false;
    for (int axis = function->din->shape.rank - 1; axis >= IN_MEMORY && !is_right; axis--) {
        const group before = {.axis = axis, .first = 0, .end = place_of(function, axis, wrong_element)};
        const bool repeats_an_axis =
            axis == IN_MEMORY && before.end < function->din->shape.shape[function->din->shape.rank - 1];
        if (before.end > 0 && !repeats_an_axis) SEC_TRY(clear_if_right(known, &before, &is_right));
    }
    return 0;
}
