#include "verify/checks/noise_model.h"

#include "core/compare.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

/* Returns the mean of a row's squared errors, unless a few huge ones make that mean. They must not excuse the rest, so
 * it is then capped by the median. */
static double row_squared_error(const double *squared_errors, int64_t count) {
    double sum = 0;
    double terms = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(squared_errors[i])) continue;
        sum += squared_errors[i];
        terms++;
    }
    const double mean = terms ? sum / terms : 0;

    const double outlying = SEC_OUTLYING_NOISE * SEC_OUTLYING_NOISE;
    double near_the_mean = 0;
    for (int64_t i = 0; i < count; i++) near_the_mean += squared_errors[i] * outlying >= mean;
    if (2 * near_the_mean > terms) return mean;

    return fmin(mean, outlying * sec_typical_magnitude(squared_errors, count));
}

/* An integer must be exact, unless a perturbed run changed it, as a near tie changes an argmax. */
static void estimate_integer_noise(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    for (int64_t i = 0; i < expected->count; i++) {
        const bool has_floor = samples->least_noise && samples->least_noise[i] > 0;
        const bool is_stable = samples->squared_errors[i] == 0 && !has_floor;
        noise[i] = is_stable ? SEC_INTEGER_NOISE : INFINITY;
    }
}

/* A few runs measure one element poorly but a whole row well, so an element's noise is at least its row's. */
static void estimate_float_noise(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    const double relative = SEC_STORAGE_ROUNDINGS * expected->precision.eps + samples->extra_relative;
    const double largest_safe = sec_dtype(expected->dtype)->max * (1 - SEC_OVERFLOW_MARGIN * relative);
    const double per_run = 1.0 / samples->runs;

    for (int64_t first = 0; first < expected->count; first += samples->row_length) {
        const double of_row = row_squared_error(&samples->squared_errors[first], samples->row_length);

        for (int64_t i = first; i < first + samples->row_length; i++) {
            const double squared_error = samples->squared_errors[i];
            const double magnitude = fabs(expected->values[i]);
            const double measured = sqrt(SEC_MAX(squared_error, of_row) * per_run);
            const double from_storage = relative * magnitude + samples->extra_absolute + expected->precision.underflow;

            double deviation = SEC_MAX(measured, from_storage);
            if (samples->least_noise) deviation = SEC_MAX(deviation, samples->least_noise[i]);

            const bool cannot_overflow = magnitude + SEC_OVERFLOW_MARGIN * deviation < largest_safe;
            noise[i] = isfinite(squared_error) && cannot_overflow ? deviation : INFINITY;
        }
    }
}

void sec_estimate_noise(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    if (sec_is_float(expected->dtype))
        estimate_float_noise(expected, samples, noise);
    else
        estimate_integer_noise(expected, samples, noise);
}

/* Sums over a result's elements. Errors and values are in units of each element's noise. */
typedef struct {
    double judged; /* elements with finite noise */
    double squared_errors;
    double worst_error;
    double squared_values;
    double squared_noise; /* in the result's own units */
} error_sums;

static error_sums sum_errors(const sec_expected *expected, const double *noise, const double *got) {
    error_sums sums = {0};
    for (int64_t i = 0; i < expected->count; i++) {
        if (isfinite(expected->values[i])) sums.squared_noise += noise[i] * noise[i];
        if (isinf(noise[i])) continue;

        const double per_noise = 1 / noise[i];
        const double error = sec_error(got[i], expected->values[i]) * per_noise;
        const double value = expected->values[i] * per_noise;
        sums.judged++;
        sums.squared_errors += error * error;
        sums.worst_error = SEC_MAX(sums.worst_error, error);
        sums.squared_values += value * value;
    }
    return sums;
}

sec_noise_score sec_score_result(const sec_expected *expected, const double *noise, const double *got) {
    const error_sums sums = sum_errors(expected, noise, got);
    sec_noise_score score = {.sharpness = {.resolution = INFINITY, .allowed_norm = INFINITY}};
    if (sums.judged == 0) return score;

    /* The RMS of one element is its worst error, so the RMS limit falls from the worst limit as elements are added. */
    const double worst_limit = SEC_WORST_LIMIT[expected->precision.kind];
    const double least_rms_limit = SEC_RMS_LIMIT[expected->precision.kind];
    const double rms_limit = least_rms_limit + (worst_limit - least_rms_limit) / sums.judged;
    const double rms_error = sqrt(sums.squared_errors / sums.judged);
    score.bound_fraction = fmax(rms_error / rms_limit, sums.worst_error / worst_limit);
    score.sharpness.allowed_norm = worst_limit * sqrt(sums.squared_noise);
    if (sums.judged < SEC_LEAST_COVERAGE * (double)expected->count) return score;

    /* A result that is wrong by a factor of 1 + r has an RMS error of r times its RMS value. */
    const double rms_value = sqrt(sums.squared_values / sums.judged);
    score.sharpness.resolution = sec_is_float(expected->dtype) ? rms_limit / rms_value : 0;
    score.sharpness.is_rightly_zero = sums.squared_values <= sums.judged;
    return score;
}
