#include "verify/checks/noise_model.h"

#include "core/status.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>

/* The level of a column is found from at most so many of its elements, for so many columns at a time. */
enum { MOST_COLUMN_SAMPLES = 63, COLUMNS_AT_ONCE = 32 };

/* An integer must be exact, unless a perturbed run changed it, as a near tie changes an argmax. */
static void estimate_integer_noise(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    for (int64_t i = 0; i < expected->count; i++) {
        const bool has_floor = samples->least_noise && samples->least_noise[i] > 0;
        const bool is_stable = samples->squared_errors[i] == 0 && !has_floor;
        const bool is_known = fabs(expected->values[i]) <= SEC_LARGEST_EXACT_INTEGER;
        noise[i] = is_stable && is_known ? SEC_INTEGER_NOISE : INFINITY;
    }
}

/* Returns the root mean square of the values that are finite. */
static double finite_rms(const double *values, int64_t count) {
    double sum = 0;
    double terms = 0;
    for (int64_t i = 0; i < count; i++) {
        const double square = values[i] * values[i];
        if (!isfinite(square)) continue;
        sum += square;
        terms++;
    }
    return terms ? sqrt(sum / terms) : 0;
}

/* Gives each element the noise that the runs measured there, together with that of storing it. */
static void estimate_own_noise(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    const sec_precision precision = expected->precision;
    const double relative = SEC_STORAGE_ROUNDINGS[precision.kind] * precision.eps;
    const double per_run = 1.0 / samples->runs;

    for (int64_t i = 0; i < expected->count; i++) {
        const double from_storage = relative * fabs(expected->values[i]) + precision.underflow;
        const double variance = samples->squared_errors[i] * per_run + from_storage * from_storage;

        /* The square of a tiny noise underflows. */
        noise[i] = isfinite(variance) ? SEC_MAX(sqrt(variance), from_storage) : INFINITY;
    }
}

static void raise_to(double *noise, double level) {
    *noise = SEC_MAX(*noise, level);
}

/* A declared accuracy is relative to an element or to its whole tensor, whichever is larger. An error of just that
 * size is at the limit. */
static void raise_to_declared_accuracy(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    const double relative = expected->accuracy / SEC_RMS_LIMIT[expected->precision.kind];
    const double of_tensor = finite_rms(expected->values, expected->count);

    for (int64_t i = 0; i < expected->count; i++) {
        const double scale = samples->rounding_scale ? samples->rounding_scale[i] : 0;
        raise_to(&noise[i], relative * fmax(fabs(expected->values[i]), fmax(of_tensor, scale)));
    }
}

static void raise_to_floors(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    if (samples->least_noise)
        for (int64_t i = 0; i < expected->count; i++) raise_to(&noise[i], samples->least_noise[i]);

    if (samples->rounding_scale)
        for (int64_t i = 0; i < expected->count; i++)
            raise_to(&noise[i], samples->noise_at_scale * samples->rounding_scale[i]);

    if (expected->accuracy > 0) raise_to_declared_accuracy(expected, samples, noise);
}

static void leave_out_overflows(const sec_expected *expected, double *noise) {
    const double largest = sec_dtype(expected->dtype)->max;
    for (int64_t i = 0; i < expected->count; i++) {
        const bool cannot_overflow = fabs(expected->values[i]) + SEC_OVERFLOW_MARGIN * noise[i] < largest;
        if (!cannot_overflow) noise[i] = INFINITY;
    }
}

static void add_up_variance(sec_noise *noise, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (isinf(noise->of_element[i])) continue;
        const double variance = noise->of_element[i] * noise->of_element[i];
        noise->total_variance += variance;
        noise->largest_variance = SEC_MAX(noise->largest_variance, variance);
    }
}

/* Returns the root mean square of the values up to a limit, if few lie above it. Otherwise it returns the limit. */
static double rms_without_outliers(const double *values, int64_t count, double limit) {
    double sum = 0;
    double terms = 0;
    for (int64_t i = 0; i < count; i++) {
        if (values[i] > limit) continue;
        sum += pow(values[i] / limit, 2);
        terms++;
    }

    const bool has_few_outliers = (double)count - terms <= SEC_FEW_OUTLIERS * (double)count;
    return has_few_outliers ? limit * sqrt(sum / terms) : limit;
}

/* Returns the root mean square of a row's noise, unless a few huge elements make that, as those on a jump do. They must
 * not excuse the rest. */
static double level_of_row(const double *noise, int64_t count, double most_above_median) {
    const double rms = finite_rms(noise, count);

    int64_t near_the_rms = 0;
    for (int64_t i = 0; i < count; i++) near_the_rms += noise[i] * most_above_median >= rms;
    if (2 * near_the_rms > count) return rms;

    /* An exact zero has next to no noise, and says nothing of the other elements. */
    const double limit = most_above_median * sec_typical_magnitude(noise, count);
    return rms <= limit ? rms : rms_without_outliers(noise, count, limit);
}

/* The roundings of constants, such as an angle, cancel in the probe in the same rows every time, and those may be most.
 */
static double level_of_probed_column(double *sample, int64_t count) {
    gsl_sort(sample, 1, (size_t)count);
    const double upper = sample[(int64_t)(SEC_SEEING_ROWS_QUANTILE * (double)count)];
    return fmax(sec_typical_magnitude(sample, count), isfinite(upper) ? upper / 2 : 0);
}

/* Raises the elements of some neighbouring columns to the median of each. */
static void raise_to_columns(double *noise, int64_t rows, int64_t row_length, int64_t columns, bool is_probed) {
    const int64_t samples = SEC_MIN(rows, MOST_COLUMN_SAMPLES);
    double sample[COLUMNS_AT_ONCE][MOST_COLUMN_SAMPLES];
    for (int64_t s = 0; s < samples; s++)
        for (int64_t c = 0; c < columns; c++) sample[c][s] = noise[s * rows / samples * row_length + c];

    double level[COLUMNS_AT_ONCE];
    const bool may_have_blind_rows = is_probed && rows > MOST_COLUMN_SAMPLES;
    for (int64_t c = 0; c < columns; c++)
        level[c] = may_have_blind_rows ? level_of_probed_column(sample[c], samples)
                                       : sec_typical_magnitude(sample[c], samples);

    for (int64_t row = 0; row < rows; row++)
        for (int64_t c = 0; c < columns; c++) raise_to(&noise[row * row_length + c], level[c]);
}

/* A few runs measure one element poorly but many elements well, so an element is at least as noisy as its neighbours.
 */
static void raise_to_neighbours(const sec_expected *expected, const sec_noise_samples *samples, double *noise) {
    const int64_t length = samples->row_length;
    const int64_t rows = expected->count / length;
    if (samples->pools_columns && rows > 1)
        for (int64_t first = 0; first < length; first += COLUMNS_AT_ONCE)
            raise_to_columns(&noise[first], rows, length, SEC_MIN(COLUMNS_AT_ONCE, length - first), samples->is_probed);

    for (int64_t first = 0; first < expected->count; first += length) {
        const double level = level_of_row(&noise[first], length, SEC_OUTLYING_NOISE[expected->precision.kind]);
        for (int64_t i = first; i < first + length; i++) raise_to(&noise[i], level);
    }
}

void sec_estimate_noise(const sec_expected *expected, const sec_noise_samples *samples, sec_noise *noise) {
    *noise = (sec_noise){.of_element = noise->of_element};
    if (!sec_is_float(expected->dtype)) {
        estimate_integer_noise(expected, samples, noise->of_element);
        return;
    }

    estimate_own_noise(expected, samples, noise->of_element);
    raise_to_floors(expected, samples, noise->of_element);
    leave_out_overflows(expected, noise->of_element);
    add_up_variance(noise, expected->count);
    raise_to_neighbours(expected, samples, noise->of_element);
}
