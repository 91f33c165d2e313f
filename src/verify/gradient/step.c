#include "verify/gradient/step.h"

#include "verify/checks/thresholds.h"

#include <stdlib.h>

/* The stencil goes three steps out, so one step may cover at most this fraction of the way to the domain's edge. */
static const double MOST_OF_WAY_TO_EDGE = 0.25;

sec_step sec_step_of_all(const sec_function *function, double size, double least_magnitude) {
    return (sec_step){.size = size, .least_magnitude = least_magnitude, .first = 0, .end = function->count};
}

/* The roughness that truncation causes grows with the fifth power of the step, and meets eps at about its fifth
 * root. */
double sec_standard_step_size(const sec_function *function) {
    return pow(sec_function_eps(function), 0.2) * SEC_STANDARD_STEP;
}

bool sec_is_step_below_rounding(const sec_function *function, const sec_step *step) {
    return step->size < SEC_SHORTEST_SEARCHED_STEP * function->din->precision.eps;
}

typedef struct {
    double value;
    double gradient;
} element;

static int compare(double a, double b) {
    return (a > b) - (a < b);
}

static int by_value_and_gradient(const void *a, const void *b) {
    const element *first = a;
    const element *second = b;
    const int by_value = compare(first->value, second->value);
    return by_value ? by_value : compare(first->gradient, second->gradient);
}

static sec_ties count_ties(const element *sorted, int64_t count) {
    sec_ties ties = {0};
    double with_gradient = 0;
    double equal_pairs = 0;
    int64_t first_equal = 0;
    for (int64_t k = 0; k < count; k++) {
        if (k > 0 && sorted[k].value == sorted[k - 1].value) ties.exist = true;
        if (by_value_and_gradient(&sorted[k], &sorted[first_equal]) != 0) first_equal = k;
        if (sorted[k].gradient == 0) continue;

        with_gradient++;
        equal_pairs += (double)(k - first_equal);
    }

    ties.size = 1 + 2 * equal_pairs / fmax(1, with_gradient);
    return ties;
}

int sec_measure_ties(sec_function *function, sec_ties *ties) {
    element *elements = SEC_NEW(&function->pool, element, function->count);
    if (!elements) return SEC_FAILED;

    int64_t count = 0;
    for (int64_t i = 0; i < function->count; i++) {
        if (!isfinite(function->x[i] + function->case_gradient[i])) continue;
        elements[count] = (element){.value = function->x[i], .gradient = function->case_gradient[i]};
        count++;
    }

    qsort(elements, (size_t)count, sizeof *elements, by_value_and_gradient);
    *ties = count_ties(elements, count);
    return 0;
}

/* Returns what an element's random number is drawn by: its position, or to keep ties its value. */
static uint64_t draw_index(const sec_step *step, int64_t position, double value) {
    return step->keeps_ties ? sec_hash_of_value(value) : (uint64_t)position;
}

void sec_draw_direction(const sec_function *function, const sec_step *step, uint64_t key, double *direction) {
    const sec_spec *spec = function->din->spec;
    const double *x = function->x;
    const double of_way_to_edge = fmin(MOST_OF_WAY_TO_EDGE, SEC_STEP_NEAR_EDGE * step->size);

    memset(direction, 0, (size_t)function->count * sizeof *direction);
    for (int64_t i = step->first; i < step->end; i++) {
        if (!isfinite(x[i] + function->case_gradient[i])) continue;

        const double wanted = step->size * SEC_MAX(fabs(x[i]), step->least_magnitude);
        const double allowed = of_way_to_edge * SEC_MIN(x[i] - spec->low, spec->high - x[i]);
        const double jitter = sec_jitter(key, draw_index(step, i, x[i]));
        const double length = SEC_MIN(wanted, allowed) * jitter * jitter; /* from a quarter of it to all */
        direction[i] = copysign(length, step->signs ? step->signs[i] : jitter);
    }
}
