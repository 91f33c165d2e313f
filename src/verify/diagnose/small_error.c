#include "verify/diagnose/small_error.h"

#include "core/text.h"

#include <stdlib.h>

enum {
    LEAST_ELEMENTS = 3, /* that show anything of an error's nature */
    LEAST_ELEMENTS_IF_LIKELY = 8,
    LEAST_ELEMENTS_TO_SORT = 32
};

/* The arguments move in steps of so many times the relative error, which crosses the spacing of any format that could
 * cause it. The other two limits keep the curvature of the function from showing: they are relative to an argument,
 * and in roundings for each bound that the error spans. */
static const double STEP_IN_ERRORS = 8;
static const double LONGEST_STEP = 0x1p-6;
static const double LONGEST_STEP_IN_ROUNDINGS = 256;

/* The third difference of four equally spaced results. It takes a smooth function to nearly zero, and independent noise
 * to sqrt(20) times its size. */
static const double THIRD_DIFFERENCE[] = {1, -3, 3, -1};
static const double THIRD_DIFFERENCE_OF_NOISE = 4.472;

/* The noise that the steps show, as a fraction of the error. Below the first of these the error is systematic, and
 * between the other two it is noise. */
static const double MOST_SYSTEMATIC_RATIO = 0.2;
static const double LEAST_NOISE_RATIO = 0.3;
static const double MOST_NOISE_RATIO = 10;

/* Errors in the order of their expected values are noise if neighbours agree in sign about half of the time. */
static const double MOST_AGREEING_NEIGHBOURS = 0.7;

typedef enum { UNDECIDED, NOISE, SYSTEMATIC } error_nature;

/* Returns the mean size of the informative elements' errors, each in units of its bound. */
static double mean_in_bounds(const sec_comparison *comparison, const double *values, const double *subtracted) {
    const int64_t count = secant_count(comparison->shape);
    double sum = 0;
    double terms = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_informative(comparison, i) || comparison->bound[i] == 0) continue;
        sum += fabs(values[i] - (subtracted ? subtracted[i] : 0)) / comparison->bound[i];
        terms++;
    }
    return sum / terms;
}

/* Moves each value towards zero, in steps that are whole multiples of its dtype's spacing. So no move is rounded. */
static void move_argument(const sec_operand *argument, double relative_step, int steps, double *values) {
    const sec_precision storage = sec_storage_precision(argument->shape.dtype);
    const bool has_domain = argument->role == SEC_IN;
    sec_round(values, argument->shape.dtype, argument->count);

    for (int64_t i = 0; i < argument->count; i++) {
        const double size = fabs(values[i]);
        if (!isfinite(size) || size == 0) continue;

        const double spacing = fmax(ldexp(storage.eps, ilogb(size)), storage.underflow);
        const double wanted = size * relative_step * fabs(sec_jitter((uint64_t)argument->tensor, (uint64_t)i));
        const double step = copysign(ceil(wanted / spacing) * spacing, values[i]);
        const double farthest = values[i] - (SEC_COUNT(THIRD_DIFFERENCE) - 1) * step;

        const bool may_move = farthest * values[i] > 0 && (!has_domain || sec_spec_allows(argument->spec, farthest));
        if (may_move) values[i] -= steps * step;
    }
}

/* Adds the moved results to `difference`, which starts as the result for the unmoved arguments. */
static bool take_third_difference(sec_probe *probe, double relative_step, double *difference) {
    for (int steps = 1; steps < SEC_COUNT(THIRD_DIFFERENCE); steps++) {
        if (!sec_probe_reset(probe)) return false;
        SEC_EACH (argument, probe->run->arguments)
            if (sec_spec_is_real(argument->spec))
                move_argument(argument, relative_step, steps, sec_array(&probe->changed, argument));

        const double *result = sec_probe_result(probe);
        if (!result) return false;
        for (int64_t i = 0; i < probe->wrong->operand->count; i++) difference[i] += THIRD_DIFFERENCE[steps] * result[i];
    }
    return true;
}

static error_nature nature_by_moving_arguments(sec_probe *probe, const sec_comparison *comparison,
                                               double relative_error) {
    const int64_t count = secant_count(comparison->shape);
    double *difference = SEC_NEW(&probe->pool, double, count);
    if (!difference) return UNDECIDED;
    memcpy(difference, comparison->got, (size_t)count * sizeof *difference);

    const double error = mean_in_bounds(comparison, comparison->got, comparison->expected);
    const double longest = fmin(LONGEST_STEP, LONGEST_STEP_IN_ROUNDINGS * comparison->precision.eps * error);
    if (!take_third_difference(probe, fmin(STEP_IN_ERRORS * relative_error, longest), difference)) return UNDECIDED;

    const double ratio = mean_in_bounds(comparison, difference, NULL) / THIRD_DIFFERENCE_OF_NOISE / error;
    if (ratio < MOST_SYSTEMATIC_RATIO) return SYSTEMATIC;
    return ratio > LEAST_NOISE_RATIO && ratio < MOST_NOISE_RATIO ? NOISE : UNDECIDED;
}

typedef struct {
    double key;
    bool is_too_large;
} signed_error;

static int by_key(const void *a, const void *b) {
    const double first = ((const signed_error *)a)->key;
    const double second = ((const signed_error *)b)->key;
    return (first > second) - (first < second);
}

/* Returns whether the errors of neighbours mostly have the same sign, once the elements are sorted by `keys`. */
static bool errors_follow(const sec_comparison *comparison, const double *keys, signed_error *errors) {
    const int64_t count = secant_count(comparison->shape);
    int64_t listed = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_wrong(comparison, i)) continue;
        errors[listed] = (signed_error){.key = keys[i], .is_too_large = comparison->got[i] > comparison->expected[i]};
        listed++;
    }
    qsort(errors, (size_t)listed, sizeof *errors, by_key);

    int64_t agreeing = 0;
    for (int64_t k = 1; k < listed; k++) agreeing += errors[k].is_too_large == errors[k - 1].is_too_large;
    return (double)agreeing > MOST_AGREEING_NEIGHBOURS * (double)listed;
}

/* With no kernel to call, neighbouring values stand in for moved arguments. */
static error_nature nature_by_sorting(sec_probe *probe, const sec_comparison *comparison, int64_t wrong_elements) {
    if (wrong_elements < LEAST_ELEMENTS_TO_SORT) return UNDECIDED;
    signed_error *errors = SEC_NEW(&probe->pool, signed_error, wrong_elements);
    if (!errors) return UNDECIDED;

    if (errors_follow(comparison, comparison->expected, errors)) return SYSTEMATIC;
    SEC_EACH (input, probe->run->in) {
        const bool is_alike = input->count == probe->wrong->operand->count && sec_spec_is_real(input->spec);
        if (is_alike && errors_follow(comparison, sec_array(probe->wrong->arguments, input), errors)) return SYSTEMATIC;
    }
    return NOISE;
}

void sec_study_small_error(sec_probe *probe, const sec_comparison *comparison, sec_finding *finding) {
    const sec_element_counts counts = sec_count_elements(comparison);
    const bool has_kernel = sec_case_run_has_kernel(probe->run);
    const bool has_pattern = finding->confidence != SEC_NO_PATTERN;
    if (counts.informative < LEAST_ELEMENTS || (has_pattern && !has_kernel)) return;

    const error_nature nature = has_kernel ? nature_by_moving_arguments(probe, comparison, finding->relative_error)
                                           : nature_by_sorting(probe, comparison, counts.wrong);
    const double bits = -log2(finding->relative_error);
    if (nature == NOISE) {
        const sec_confidence confidence = counts.informative < LEAST_ELEMENTS_IF_LIKELY ? SEC_POSSIBLE : SEC_LIKELY;
        sec_finding_why(finding, SEC_PRECISION, confidence, "it is right to about %.0f bits, and the error %s", bits,
                        has_kernel ? "changes erratically with the inputs" : "has a random sign, and is no factor");
        return;
    }
    if (has_pattern) return;

    SEC_PRINT(finding->why, "it is right to about %.0f bits", bits);
    if (nature == SYSTEMATIC)
        SEC_APPEND(finding->why, ", but the error is systematic: %s",
                   has_kernel ? "it changes smoothly with the inputs" : "its sign follows the values");
}
