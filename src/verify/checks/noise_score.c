#include "verify/checks/noise_score.h"

#include "core/compare.h"
#include "core/status.h"
#include "verify/checks/thresholds.h"

/* Sums over the elements that have finite noise. */
typedef struct {
    double judged;
    double zeros; /* among those, the ones that are zero and should be, which must not dilute the others' errors */
    double squared_errors;
    double squared_values;

    /* These have each error or value in units of its element's noise. */
    double weighted_squared_errors;
    double weighted_squared_values;
    double worst_error;

    double squared_noise; /* over all elements with a finite expected value */
} error_sums;

static error_sums sum_errors(const sec_expected *expected, const double *noise, const double *got) {
    error_sums sums = {0};
    for (int64_t i = 0; i < expected->count; i++) {
        const double value = expected->values[i];
        if (isfinite(value)) sums.squared_noise += noise[i] * noise[i];
        if (isinf(noise[i])) continue;

        const double error = sec_error(got[i], value);
        sums.judged++;
        sums.zeros += value == 0 && error == 0;
        sums.squared_errors += error * error;
        sums.squared_values += value * value;

        const double per_noise = 1 / noise[i];
        const double weighted_error = error * per_noise;
        const double weighted_value = value * per_noise;
        sums.weighted_squared_errors += weighted_error * weighted_error;
        sums.weighted_squared_values += weighted_value * weighted_value;
        sums.worst_error = SEC_MAX(sums.worst_error, weighted_error);
    }
    return sums;
}

/* Counts of the elements that have infinite noise. */
typedef struct {
    int64_t exact;         /* the kernel has just the expected integer or infinity there, which needs no bound */
    int64_t unexplained;   /* it has a NaN for a number, or something else for an infinity */
    int64_t not_a_number;  /* the reference has no finite value there */
    int64_t near_overflow; /* it has one that the dtype can hardly hold */
} unjudged_counts;

static unjudged_counts count_unjudged(const sec_expected *expected, const double *noise, const double *got) {
    const bool is_float = sec_is_float(expected->dtype);
    const double huge = pow(sec_dtype(expected->dtype)->max, SEC_HUGE_EXPONENT);

    unjudged_counts counts = {0};
    for (int64_t i = 0; i < expected->count; i++) {
        if (!isinf(noise[i])) continue;
        const double value = expected->values[i];

        if (!is_float && fabs(value) > SEC_LARGEST_EXACT_INTEGER) {
            counts.unexplained++;
            counts.near_overflow++;
            continue;
        }

        /* A kernel may stand a huge number in for an infinity, as masks do. */
        const bool is_same_infinity = isinf(value) && got[i] * copysign(1, value) > huge;
        if (is_float ? is_same_infinity : got[i] == value) {
            counts.exact++;
            continue;
        }

        if (isinf(value) || (isfinite(value) && isnan(got[i]))) counts.unexplained++;
        if (!isfinite(value)) counts.not_a_number++;
        if (is_float && isfinite(value) && fabs(value) > huge) counts.near_overflow++;
    }
    return counts;
}

static sec_limit cause_of_unjudged(const sec_expected *expected, const unjudged_counts *counts) {
    if (!sec_is_float(expected->dtype))
        return counts->near_overflow ? SEC_LIMITED_BY_LONG_INTEGER : SEC_LIMITED_BY_TIES;
    return counts->near_overflow > counts->not_a_number ? SEC_LIMITED_BY_OVERFLOW : SEC_LIMITED_BY_REFERENCE;
}

/* The RMS of one element is its worst error, so the limit on an RMS falls from that of one element as more are added.
 */
static double rms_limit(const sec_expected *expected, double elements) {
    const double worst_limit = (expected->is_only_case ? SEC_SINGLE_LIMIT : SEC_WORST_LIMIT)[expected->precision.kind];
    const double least_limit = SEC_RMS_LIMIT[expected->precision.kind];
    return least_limit + (worst_limit - least_limit) / elements;
}

/* Returns the largest L2 norm that the error may have. A norm that a few elements make up counts as one of few
 * elements. It is infinite if the squares have left the range of a double, so that the other tests decide. */
static double norm_limit(const sec_expected *expected, const sec_noise *noise) {
    if (!isnormal(noise->total_variance) || !isnormal(noise->largest_variance)) return INFINITY;
    return rms_limit(expected, noise->total_variance / noise->largest_variance) * sqrt(noise->total_variance);
}

/* Returns the largest L2 norm that the error may have, with each element in units of its noise. */
static double weighted_norm_limit(const sec_expected *expected, const error_sums *sums) {
    const double elements = fmax(1, sums->judged - sums->zeros);
    return rms_limit(expected, elements) * sqrt(elements);
}

static double bound_fraction_of(const sec_expected *expected, const sec_noise *noise, const error_sums *sums) {
    if (sums->judged == 0) return 0;

    const double of_worst = sums->worst_error / SEC_WORST_LIMIT[expected->precision.kind];
    const double of_rms = sqrt(sums->weighted_squared_errors) / weighted_norm_limit(expected, sums);
    const double of_norm = sqrt(sums->squared_errors) / norm_limit(expected, noise);
    return fmax(of_worst, fmax(of_rms, of_norm));
}

/* A result that is wrong by a factor of 1 + r has an error of r times its value, in either norm. */
static double resolution_of(const sec_expected *expected, const sec_noise *noise, const error_sums *sums) {
    const double by_rms = weighted_norm_limit(expected, sums) / sqrt(sums->weighted_squared_values);
    const double by_norm = norm_limit(expected, noise) / sqrt(sums->squared_values);
    return isfinite(sums->squared_values) ? fmin(by_rms, by_norm) : by_rms;
}

sec_noise_score sec_score_result(const sec_expected *expected, const sec_noise *noise, const double *got) {
    const error_sums sums = sum_errors(expected, noise->of_element, got);
    sec_noise_score score = {
        .bound_fraction = bound_fraction_of(expected, noise, &sums),
        .sharpness = {.resolution = INFINITY, .allowed_norm = INFINITY},
        .allowed_error = INFINITY,
    };
    if (sums.judged > 0)
        score.sharpness.allowed_norm = SEC_WORST_LIMIT[expected->precision.kind] * sqrt(sums.squared_noise);

    unjudged_counts unjudged = {0};
    if (sums.judged < (double)expected->count) unjudged = count_unjudged(expected, noise->of_element, got);

    const bool is_float = sec_is_float(expected->dtype);
    const bool is_covered = sums.judged + (double)unjudged.exact >= SEC_LEAST_COVERAGE * (double)expected->count;
    if (!is_covered || unjudged.unexplained > 0 || (is_float && sums.judged == 0)) {
        score.sharpness.limit = cause_of_unjudged(expected, &unjudged);
        return score;
    }

    if (!is_float) {
        score.sharpness.resolution = 0;
        return score;
    }

    score.sharpness.resolution = resolution_of(expected, noise, &sums);
    score.relative_error = sqrt(sums.squared_errors / sums.squared_values);
    score.is_below_noise = sums.weighted_squared_values <= sums.judged - sums.zeros;
    score.allowed_error = rms_limit(expected, sums.judged) * sqrt(noise->total_variance / sums.judged);
    return score;
}
