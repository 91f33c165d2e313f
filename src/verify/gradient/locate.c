/* The kernel has already failed, so the numbers in this file shape only its diagnosis. */
#include "verify/gradient/locate.h"

#include "verify/checks/thresholds.h"
#include "verify/diagnose/explain.h"

/* How many elements, in all, may pass through the kernel while elements of x are differenced one by one. */
static const double WORK_BUDGET = 2e7;

enum {
    FORWARDS_PER_ELEMENT = 6,
    SAMPLES = 3,      /* of elements: from the suspect on, from the end, and at random */
    LEAST_SAMPLE = 24 /* elements in each, whatever the budget */
};

/* An element's bound: so many standard deviations of its slope, and so many roundings of x and of the gradient. */
static const double DEVIATIONS = 4;
static const double INPUT_ROUNDINGS = 2;
static const double GRADIENT_ROUNDINGS[] = {[SEC_FULL_PRECISION] = 16, [SEC_LOW_PRECISION] = 4};

/* A factor explains a failure if it leaves a gap of under one standard deviation, and under this fraction of the
 * gap. */
static const double UNEXPLAINED_FRACTION = 0.125;

typedef struct {
    sec_directional_test *test;
    sec_function *function;
    const sec_test_plan *plan;

    /* Copies of what the failed test left, since the search for a suspect runs more tests. */
    double *upstream;
    double *pooled_bar;
    double unit;
    double *got;

    double *expected; /* the gradient by finite differences */
    double *bound;    /* infinite for an element that has not been differenced */

    double *direction;
    sec_slopes slopes;
    sec_pool pool;
} element_search;

/* Sets the expected gradient of element i from a step of one size, unless that shows no usable slope. */
static int difference_at_size(element_search *search, int64_t i, double size) {
    sec_function *function = search->function;
    const sec_slopes *slopes = &search->slopes;
    const sec_step step = {
        .size = size, .least_magnitude = search->plan->step.least_magnitude, .first = i, .end = i + 1};
    const sec_stencil_options options = {.step_factor = 1, .rounding_scale = function->rounding_scale};
    sec_draw_direction(function, &step, 0, search->direction);
    SEC_TRY(sec_function_slopes(function, search->direction, &options, slopes));

    double change = 0;
    double variance = 1; /* one unit, even if no output moved */
    for (int64_t j = 0; j < function->y.count; j++) {
        if (search->upstream[j] == 0 || slopes->state[j] == SEC_OUTPUT_CONSTANT) continue;
        const double error_bar = fmax(slopes->error_bar[j], search->pooled_bar[j]);
        change += search->upstream[j] * slopes->slope[j];
        variance += pow(search->upstream[j] * error_bar / search->unit, 2);
    }

    const double move = search->direction[i];
    const double gradient = change / move;
    const double from_slopes = DEVIATIONS * search->unit * sqrt(variance);
    const double from_x = INPUT_ROUNDINGS * fabs(gradient * function->x[i]) * function->x_precision.eps;
    const double bound = (from_slopes + from_x) / fabs(move);
    if (!isfinite(gradient + bound)) return 0;

    const sec_precision precision = function->din->precision;
    search->expected[i] = gradient;
    search->bound[i] = bound + GRADIENT_ROUNDINGS[precision.kind] * precision.eps * fabs(gradient);
    return 0;
}

/* Differences element i, unless that has been done. If the step meets a kink, a shorter one gets a turn. */
static int difference_element(element_search *search, int64_t i) {
    const double size = search->plan->step.size;
    if (isinf(search->bound[i])) SEC_TRY(difference_at_size(search, i, size));
    if (isinf(search->bound[i])) SEC_TRY(difference_at_size(search, i, size / SEC_STEP_RATIO));
    return 0;
}

/* Finds one wrong element by bisection: it tests each half of the elements, and follows the one with the larger gap. */
static int find_suspect(element_search *search, int64_t *suspect) {
    sec_test_plan range = *search->plan;
    range.is_confirming = false;
    range.directions = 2;

    while (range.step.end - range.step.first > 1) {
        const int64_t middle = (range.step.first + range.step.end) / 2;
        sec_test_plan lower = range;
        sec_test_plan upper = range;
        lower.step.end = middle;
        upper.step.first = middle;

        sec_score lower_score;
        sec_score upper_score;
        SEC_TRY(sec_directional_test_run(search->test, &lower, &lower_score));
        SEC_TRY(sec_directional_test_run(search->test, &upper, &upper_score));
        range = lower_score.gap > upper_score.gap ? lower : upper;
    }

    *suspect = range.step.first;
    return 0;
}

/* Differences every element if that is affordable, and otherwise three samples of them. */
static int difference_elements(element_search *search) {
    const int64_t count = search->function->count;
    const double affordable = WORK_BUDGET / FORWARDS_PER_ELEMENT / (double)search->function->run->elements;
    if ((double)count <= fmax(affordable, SAMPLES * LEAST_SAMPLE)) {
        for (int64_t i = 0; i < count; i++) SEC_TRY(difference_element(search, i));
        return 0;
    }

    int64_t suspect = 0;
    SEC_TRY(find_suspect(search, &suspect));

    const int64_t sample_size = SEC_MAX(LEAST_SAMPLE, (int64_t)affordable / SAMPLES);
    for (int64_t n = 0; n < sample_size; n++) {
        SEC_TRY(difference_element(search, SEC_MIN(suspect + n, count - 1)));
        SEC_TRY(difference_element(search, count - 1 - n));
        SEC_TRY(difference_element(search, (int64_t)(sec_hash(0, (uint64_t)n) % (uint64_t)count)));
    }
    return 0;
}

static double *copy_of(const double *values, int64_t count, sec_pool *pool) {
    double *copy = SEC_NEW(pool, double, count);
    if (copy) memcpy(copy, values, (size_t)count * sizeof *copy);
    return copy;
}

static int open_search(element_search *search) {
    const sec_directional_test *test = search->test;
    const int64_t inputs = search->function->count;
    const int64_t outputs = search->function->y.count;
    sec_pool *pool = &search->pool;

    search->upstream = copy_of(test->upstream, outputs, pool);
    search->pooled_bar = copy_of(test->set.pooled_bar, outputs, pool);
    search->unit = test->unit;
    search->got = copy_of(test->gradient, inputs, pool);
    search->expected = SEC_NEW(pool, double, inputs);
    search->bound = SEC_NEW(pool, double, inputs);
    search->direction = SEC_NEW(pool, double, inputs);
    SEC_TRY(sec_slopes_allocate(&search->slopes, outputs, pool));

    for (int64_t i = 0; i < inputs; i++) {
        search->expected[i] = NAN;
        search->bound[i] = INFINITY;
    }
    return 0;
}

static int locate_and_explain(element_search *search) {
    const sec_function *function = search->function;
    SEC_TRY(open_search(search));
    SEC_TRY(difference_elements(search));

    sec_arrays arguments = function->run->values;
    for (int r = 0; r < function->y.ranges; r++)
        sec_set_array(&arguments, sec_function_dout(function, r), &search->upstream[function->y.range[r].first]);

    const sec_wrong_result wrong = {
        .operand = function->din,
        .got = search->got,
        .expected = search->expected,
        .bound = search->bound,
        .arguments = &arguments,
    };
    return sec_explain(function->run, &wrong);
}

/* An error that is spread too thin to show in any one element can still show as a factor on their sum. */
static void add_overall_factor(const sec_function *function, const sec_score *score) {
    sec_finding *finding = function->run->finding;
    const bool lacks_pattern = finding->tensor == function->din->tensor && finding->confidence < SEC_LIKELY;
    const bool factor_explains = score->gap_after_factor < fmin(1, UNEXPLAINED_FRACTION * score->gap);
    if (lacks_pattern && factor_explains && function->count > 2)
        sec_finding_why(finding, SEC_SCALE, SEC_LIKELY, "it is %.4g times what it should be", score->best_factor);
}

int sec_report_gradient_mismatch(sec_directional_test *test, const sec_test_plan *plan, const sec_score *score) {
    sec_function *function = test->function;
    sec_finding *finding = function->run->finding;
    if (plan->step.keeps_ties) {
        sec_found_in(finding, function->din, SEC_ACCUMULATION, "is wrong where elements tie");
        sec_finding_why(finding, SEC_ACCUMULATION, SEC_CERTAIN,
                        "the shares of tied elements do not add up to one gradient");
        return SEC_FOUND;
    }

    if (!function->run->test_case->explains) {
        sec_found_in(finding, function->din, SEC_UNKNOWN, "does not match finite differences");
        finding->is_wrong_value = true;
        return SEC_FOUND;
    }

    element_search search = {.test = test, .function = function, .plan = plan};
    const int status = locate_and_explain(&search);
    sec_pool_free(&search.pool);

    if (status == SEC_FOUND) add_overall_factor(function, score);
    return status;
}
