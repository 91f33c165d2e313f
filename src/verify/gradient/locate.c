/* The kernel has already failed, so the numbers in this file shape only its diagnosis. */
#include "verify/gradient/locate.h"

#include "core/compare.h"
#include "core/text.h"
#include "verify/checks/thresholds.h"
#include "verify/checks/ties.h"
#include "verify/diagnose/explain.h"
#include "verify/gradient/group_search.h"

/* How many elements, in all, may pass through forward while elements of x are differenced one by one. */
static const double WORK_BUDGET = 2e7;

enum {
    FORWARDS_PER_ELEMENT = 6,
    SAMPLES = 3, /* of elements: from the suspect on, from the end, and at random */

    /* Elements that are differenced alone. A pass on the user's inputs takes only some dozens of calls of the kernel,
     * while a sweep takes thousands, and calls of a reference are not the kernel's. */
    ELEMENTS_ON_USER_INPUTS = 6,
    LEAST_ELEMENTS = 72,
    MOST_ELEMENTS = 1200,

    FEW_ELEMENTS = 6 /* cost no more to difference than to search among */
};

/* A factor explains a failure if it leaves a gap of under one standard deviation, and under this fraction of the
 * gap. */
static const double UNEXPLAINED_FRACTION = 0.125;

static int64_t affordable_elements(const sec_function *function) {
    if (function->has_user_inputs) return function->uses_reference ? LEAST_ELEMENTS : ELEMENTS_ON_USER_INPUTS;

    const double within_budget = WORK_BUDGET / FORWARDS_PER_ELEMENT / (double)function->run->elements;
    return (int64_t)fmin(fmax(within_budget, LEAST_ELEMENTS), MOST_ELEMENTS);
}

static bool is_shown_wrong(const sec_element_gradients *known, int64_t i) {
    return isfinite(known->bound[i]) && !sec_agree(known->test->gradient[i], known->expected[i], known->bound[i]);
}

static bool is_one_factor(const sec_score *score) {
    return score->gap_after_factor < fmin(1, UNEXPLAINED_FRACTION * score->gap);
}

static int difference_samples(sec_element_gradients *known, int64_t suspect, int64_t sample_size) {
    const int64_t count = known->function->count;
    for (int64_t n = 0; n < sample_size; n++) {
        SEC_TRY(sec_difference_element(known, SEC_MIN(suspect + n, count - 1)));
        SEC_TRY(sec_difference_element(known, count - 1 - n));
        SEC_TRY(sec_difference_element(known, (int64_t)(sec_hash(0, (uint64_t)n) % (uint64_t)count)));
    }
    return 0;
}

/* Differences every element if that is affordable. Otherwise it finds a wrong one, and looks at those around it. */
static int locate(sec_element_gradients *known, const sec_score *score) {
    const int64_t count = known->function->count;
    const int64_t affordable = affordable_elements(known->function);
    if (count <= affordable + FEW_ELEMENTS) {
        for (int64_t i = 0; i < count; i++) SEC_TRY(sec_difference_element(known, i));
        return 0;
    }
    if (sec_read_elementwise_gradients(known)) return 0;

    int64_t suspect;
    SEC_TRY(sec_find_suspect(known, &suspect));
    SEC_TRY(sec_difference_element(known, suspect));

    /* The errors of a group may cancel by chance, unless they are far above its bound. */
    const bool has_plain_start = score->gap > SEC_PLAINLY_WRONG_GAP && is_shown_wrong(known, suspect);
    if (has_plain_start && !is_one_factor(score)) SEC_TRY(sec_clear_elements_before(known, suspect));
    return difference_samples(known, suspect, affordable / SAMPLES);
}

static int explain(const sec_element_gradients *known) {
    const sec_function *function = known->function;
    sec_arrays arguments = function->run->values;
    for (int r = 0; r < function->y.ranges; r++)
        sec_set_array(&arguments, sec_function_dout(function, r), &known->test->upstream[function->y.range[r].first]);

    const sec_wrong_result wrong = {
        .operand = function->din,
        .got = known->test->gradient,
        .expected = known->expected,
        .bound = known->bound,
        .arguments = &arguments,
    };
    return sec_explain(function->run, &wrong);
}

/* The worst of the elements that were examined may itself be right, and then the finding must not point at it. */
static void forget_right_element(sec_finding *finding) {
    if (!finding->has_values || !sec_agree(finding->got, finding->expected, finding->bound)) return;
    finding->has_values = false;
    finding->has_index = false;
    finding->rank = 0;
}

/* An error that is spread too thin to show in any one element can still show as a factor on their sum. */
static void add_overall_factor(const sec_function *function, const sec_score *score) {
    sec_finding *finding = function->run->finding;
    const bool lacks_pattern = finding->tensor == function->din->tensor && finding->confidence < SEC_LIKELY;
    if (lacks_pattern && is_one_factor(score) && function->count > 2)
        sec_finding_why(finding, SEC_SCALE, SEC_LIKELY, "it is %.4g times what it should be", score->best_factor);
}

int sec_report_gradient_mismatch(sec_directional_test *test, const sec_test_plan *plan, const sec_score *score) {
    sec_function *function = test->function;
    sec_finding *finding = function->run->finding;
    if (plan->step.keeps_ties) return sec_report_wrong_shares(finding, function->din);

    if (!function->run->test_case->explains) {
        sec_found_in(finding, function->din, SEC_UNKNOWN, "does not match finite differences");
        finding->is_wrong_value = true;
        return SEC_FOUND;
    }

    sec_element_gradients known;
    int status = sec_element_gradients_open(&known, test, plan, score);
    if (!status) status = locate(&known, score);
    if (!status) status = explain(&known);
    sec_pool_free(&known.pool);
    if (status != SEC_FOUND) return status;

    forget_right_element(finding);
    add_overall_factor(function, score);
    return status;
}

int sec_report_nonlinear_gradient(sec_directional_test *test, const sec_test_plan *plan, const sec_score *score) {
    sec_finding *finding = test->function->run->finding;
    const int status = sec_report_gradient_mismatch(test, plan, score);
    if (status == SEC_FOUND && finding->tensor == test->function->din->tensor)
        SEC_APPEND(finding->what, ", and is not linear in the upstream gradient");
    return status;
}
