#include "verify/compare/factor.h"

/* Any small error fits a factor that is barely different from 1, so a factor must be this many uncertainties away. */
static const double LEAST_DISTANCE_FROM_ONE = 1.5;

/* Floors under an element's bound, relative and absolute, so that a bound of zero gives a finite weight in the fit. */
static const double LEAST_RELATIVE_BOUND = 1e-30;
static const double LEAST_BOUND = 1e-300;

static bool explains(const sec_comparison *comparison, sec_factor_scope scope, double factor) {
    const int64_t count = secant_count(comparison->shape);
    for (int64_t i = 0; i < count; i++) {
        const bool is_in_scope =
            scope == SEC_WRONG_ELEMENTS ? sec_is_wrong(comparison, i) : sec_is_known(comparison, i);
        if (!is_in_scope) continue;

        /* A value that was never computed is exactly zero, not nearly. */
        const double bound = factor == 0 ? 0 : comparison->bound[i] * (1 + fabs(factor));
        if (!sec_agree(comparison->got[i], factor * comparison->expected[i], bound)) return false;
    }
    return true;
}

/* Each element is weighted by the inverse of its bound. */
static sec_factor least_squares(const sec_comparison *comparison) {
    const int64_t count = secant_count(comparison->shape);
    double product = 0;
    double square = 0;
    double elements = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_wrong(comparison, i)) continue;
        const double least_bound = LEAST_RELATIVE_BOUND * fabs(comparison->expected[i]) + LEAST_BOUND;
        const double unit = fmax(comparison->bound[i], least_bound);
        const double expected = comparison->expected[i] / unit;
        product += comparison->got[i] / unit * expected;
        square += expected * expected;
        elements++;
    }

    const double value = product / square;
    return (sec_factor){.value = value, .uncertainty = (1 + fabs(value)) * sqrt(elements / square)};
}

sec_factor sec_fit_factor(const sec_comparison *comparison, sec_factor_scope scope) {
    if (explains(comparison, scope, 0)) return (sec_factor){.fits = true, .value = 0};
    if (explains(comparison, scope, -1)) return (sec_factor){.fits = true, .value = -1};

    sec_factor factor = least_squares(comparison);
    const bool differs_from_one = fabs(factor.value - 1) > LEAST_DISTANCE_FROM_ONE * factor.uncertainty;
    const bool differs_from_zero = fabs(factor.value) > factor.uncertainty;
    factor.fits = differs_from_one && differs_from_zero && explains(comparison, scope, factor.value);
    return factor;
}
