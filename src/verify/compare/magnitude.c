#include "verify/compare/magnitude.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdbool.h>

enum { MOST_SAMPLES = 255 };

static bool has_magnitude(double value) {
    return value != 0 && isfinite(value);
}

double sec_typical_magnitude(const double *values, int64_t count) {
    int64_t candidates = 0;
    for (int64_t i = 0; i < count; i++) candidates += has_magnitude(values[i]);
    if (candidates == 0) return 0;

    /* The stride is odd, so that it does not keep to one column of a tensor whose width is a power of two. */
    const int64_t stride = (candidates / MOST_SAMPLES + 1) | 1;
    double sample[MOST_SAMPLES];
    size_t samples = 0;
    int64_t to_skip = 0;
    for (int64_t i = 0; i < count && samples < MOST_SAMPLES; i++) {
        if (!has_magnitude(values[i])) continue;
        if (to_skip == 0) {
            sample[samples++] = fabs(values[i]);
            to_skip = stride;
        }
        to_skip--;
    }

    return gsl_stats_select(sample, 1, samples, (samples - 1) / 2);
}

double sec_largest_magnitude(const double *values, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i]) && fabs(values[i]) > largest) largest = fabs(values[i]);
    return largest;
}

bool sec_has_nan(const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (isnan(values[i])) return true;
    return false;
}
