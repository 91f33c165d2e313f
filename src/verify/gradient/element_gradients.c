/* The kernel has already failed, so the numbers in this file shape only its diagnosis. */
#include "verify/gradient/element_gradients.h"

#include "core/compare.h"
#include "verify/checks/thresholds.h"

/* Besides the error of its slope, an element's bound has so many roundings of x and of the gradient. */
static const double INPUT_ROUNDINGS = 2;
static const double GRADIENT_ROUNDINGS[] = {[SEC_FULL_PRECISION] = 16, [SEC_LOW_PRECISION] = 4};

int sec_element_gradients_open(sec_element_gradients *known, sec_directional_test *test, const sec_test_plan *plan,
                               const sec_score *score) {
    const int64_t count = test->function->count;
    *known = (sec_element_gradients){
        .test = test, .function = test->function, .plan = plan, .worst_direction = score->worst_direction};
    known->expected = SEC_NEW(&known->pool, double, count);
    known->bound = SEC_NEW(&known->pool, double, count);
    known->was_tried = SEC_NEW(&known->pool, bool, count);
    known->move = SEC_NEW(&known->pool, double, count);
    if (known->pool.failed) return SEC_FAILED;

    for (int64_t i = 0; i < count; i++) {
        known->expected[i] = NAN;
        known->bound[i] = INFINITY;
    }
    return sec_directional_test_revisit(test, plan, score->worst_direction);
}

/* Sets an element from the change of  v . y  that its move alone makes. Returns whether that is finite. */
static bool set_element(sec_element_gradients *known, int64_t i, double move, double change, double deviation) {
    const sec_function *function = known->function;
    const double gradient = change / move;
    const double from_x = INPUT_ROUNDINGS * fabs(gradient * function->x[i]) * function->x_precision.eps;
    const double bound = (SEC_WRONG_ELEMENT_DEVIATIONS * deviation + from_x) / fabs(move);
    if (!isfinite(gradient + bound)) return false;

    const sec_precision precision = function->din->precision;
    known->expected[i] = gradient;
    known->bound[i] = bound + GRADIENT_ROUNDINGS[precision.kind] * precision.eps * fabs(gradient);
    return true;
}

/* Returns whether each output's slopes along the worst direction and along another, which is in `move`, are in the
 * ratio of the moves of its own element. */
static bool follows_own_element(const sec_element_gradients *known, int other) {
    const sec_function *function = known->function;
    const sec_direction_set *set = &known->test->set;
    const int worst = known->worst_direction;
    for (int64_t i = 0; i < function->count; i++) {
        const double bar = fmax(sec_direction_set_bar(set, worst, i), sec_direction_set_bar(set, other, i));
        if (isinf(bar)) continue;

        const double ratio = set->direction[i] != 0 ? known->move[i] / set->direction[i] : 0;
        const double predicted = set->along[worst].slope[i] * ratio;
        const double bound = SEC_WRONG_ELEMENT_DEVIATIONS * bar * (1 + fabs(ratio));
        if (!sec_agree(set->along[other].slope[i], predicted, bound)) return false;
    }
    return true;
}

bool sec_read_elementwise_gradients(sec_element_gradients *known) {
    const sec_function *function = known->function;
    const sec_directional_test *test = known->test;
    const sec_direction_set *set = &test->set;
    const sec_step *step = &known->plan->step;
    if (function->y.count != function->count || step->signs || !set->shows_slope) return false;

    for (int d = 0; d < known->plan->directions; d++) {
        sec_draw_direction(function, step, sec_direction_set_key(set, d), known->move);
        if (!follows_own_element(known, d)) return false;
    }

    for (int64_t i = step->first; i < step->end; i++) {
        const double weight = test->upstream[i];
        const double change = weight * set->along[known->worst_direction].slope[i];
        const double deviation = fabs(weight) * sec_direction_set_bar(set, known->worst_direction, i);
        known->was_tried[i] = set_element(known, i, set->direction[i], change, fmax(deviation, test->unit));
    }
    return true;
}

int sec_measure_weighted_change(sec_element_gradients *known, double *change, double *deviation) {
    sec_function *function = known->function;
    const sec_directional_test *test = known->test;
    const sec_slopes *slopes = &test->set.spare;
    const sec_stencil_options options = {.step_factor = 1, .rounding_scale = function->rounding_scale};
    SEC_TRY(sec_function_slopes(function, known->move, &options, slopes));

    *change = 0;
    double variance = 1; /* one unit, even if no output moved */
    for (int64_t j = 0; j < function->y.count; j++) {
        if (test->upstream[j] == 0 || slopes->state[j] == SEC_OUTPUT_CONSTANT) continue;
        const double error_bar = fmax(slopes->error_bar[j], test->set.pooled_bar[j]);
        *change += test->upstream[j] * slopes->slope[j];
        variance += pow(test->upstream[j] * error_bar / test->unit, 2);
    }

    *deviation = test->unit * sqrt(variance);
    return 0;
}

/* The element first moves as it did in the failed test. If that meets a kink, a shorter step gets a turn. */
int sec_difference_element(sec_element_gradients *known, int64_t element) {
    if (known->was_tried[element]) return 0;
    known->was_tried[element] = true;

    sec_step step = known->plan->step;
    step.first = element;
    step.end = element + 1;
    const uint64_t key = sec_direction_set_key(&known->test->set, known->worst_direction);
    for (int turn = 0; turn < 2; turn++) {
        sec_draw_direction(known->function, &step, key, known->move);
        if (known->move[element] == 0) return 0;

        double change;
        double deviation;
        SEC_TRY(sec_measure_weighted_change(known, &change, &deviation));
        if (set_element(known, element, known->move[element], change, deviation)) return 0;
        step.size /= SEC_STEP_RATIO;
    }
    return 0;
}
