#include "verify/checks/common_factor.h"

#include "core/tensor.h"
#include "verify/checks/thresholds.h"

#include <math.h>

/* With v the expected values and e the errors, both in units of the noise, a slice is too large by the fraction
 * sum(e v) / sum(v v), its excess. Independent errors would give that a variance of 1 / sum(v v). */
typedef struct sec_slice {
    double elements; /* with an expected value that is not zero */
    double signal;   /* sum(v v) */
    double product;  /* sum(e v), of the latest fit */
    double squared_excess_of_runs;
} slice;

static int add_slicing(sec_factor_test *test, int64_t stride, int64_t count, sec_pool *pool) {
    const bool has_long_slices = test->expected->count / count >= SEC_LEAST_SLICE_FOR_FACTOR;
    if (!has_long_slices) return 0;

    slice *slices = SEC_NEW(pool, slice, count);
    if (!slices) return SEC_FAILED;
    test->slicing[test->slicings] = (sec_slicing){.stride = stride, .count = count, .slice = slices};
    test->slicings++;
    return 0;
}

int sec_factor_test_open(sec_factor_test *test, const secant_tensor *shape, sec_pool *pool) {
    const int64_t count = test->expected->count;
    SEC_TRY(add_slicing(test, count, 1, pool));

    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->shape[axis] > 1) SEC_TRY(add_slicing(test, shape->stride[axis], shape->shape[axis], pool));

    if (shape->rank < 3) return 0;
    const int64_t row_length = shape->shape[shape->rank - 1];
    return add_slicing(test, row_length, count / row_length, pool);
}

static void add_elements(const sec_factor_test *test, const double *values, int64_t first, int64_t end, slice *sums) {
    for (int64_t i = first; i < end; i++) {
        const double expected = test->expected->values[i];
        if (expected == 0 || isinf(test->noise[i]) || !isfinite(values[i])) continue;

        const double per_noise = 1 / test->noise[i];
        const double weighted_value = expected * per_noise;
        sums->elements++;
        sums->signal += weighted_value * weighted_value;
        sums->product += (values[i] - expected) * per_noise * weighted_value;
    }
}

static void fit(const sec_factor_test *test, const sec_slicing *slicing, const double *values) {
    for (int64_t s = 0; s < slicing->count; s++)
        slicing->slice[s] = (slice){.squared_excess_of_runs = slicing->slice[s].squared_excess_of_runs};

    int64_t s = 0;
    for (int64_t first = 0; first < test->expected->count; first += slicing->stride) {
        add_elements(test, values, first, first + slicing->stride, &slicing->slice[s]);
        s = s + 1 < slicing->count ? s + 1 : 0;
    }
}

static double excess_of(const slice *fitted) {
    return fitted->signal > 0 ? fitted->product / fitted->signal : 0;
}

void sec_factor_test_add_run(sec_factor_test *test, const double *perturbed) {
    for (int k = 0; k < test->slicings; k++) {
        const sec_slicing *slicing = &test->slicing[k];
        fit(test, slicing, perturbed);

        for (int64_t s = 0; s < slicing->count; s++) {
            const double excess = excess_of(&slicing->slice[s]);
            slicing->slice[s].squared_excess_of_runs += excess * excess;
        }
    }
    test->runs++;
}

/* Returns how much more the runs' excesses vary than independent errors would make them, over all slices. */
static double variance_ratio(const sec_factor_test *test, const sec_slicing *slicing) {
    double sum = 0;
    for (int64_t s = 0; s < slicing->count; s++)
        sum += slicing->slice[s].squared_excess_of_runs * slicing->slice[s].signal;
    return sum / test->runs / (double)slicing->count;
}

/* Returns the excess that a correct kernel may have in a slice, before any run has been seen. */
static double least_allowed_excess(const sec_factor_test *test, const sec_slicing *slicing, const slice *fitted) {
    const sec_precision_class kind = test->expected->precision.kind;
    const double roundings = slicing->count == 1 ? SEC_FACTOR_ROUNDINGS[kind] : SEC_SLICE_FACTOR_ROUNDINGS[kind];
    const double from_rounded_factor = roundings * test->eps;
    const double from_bias = SEC_BIAS_OF_NOISE[kind] * sqrt(fitted->elements / fitted->signal);
    const double from_chance = SEC_WORST_LIMIT[kind] / sqrt(fitted->signal);
    return fmax(from_rounded_factor, fmax(from_bias, from_chance));
}

static double score_slicing(const sec_factor_test *test, const sec_slicing *slicing) {
    /* The largest of n normal numbers is about sqrt(2 ln n). */
    const double deviations =
        SEC_FACTOR_DEVIATIONS[test->expected->precision.kind] + sqrt(2 * log((double)slicing->count));
    const double ratio = test->runs ? variance_ratio(test, slicing) : 0;

    double worst = 0;
    for (int64_t s = 0; s < slicing->count; s++) {
        const slice *fitted = &slicing->slice[s];
        if (fitted->signal == 0) continue;

        const double own_variance = test->runs ? fitted->squared_excess_of_runs / test->runs : 0;
        const double measured = deviations * sqrt(fmax(own_variance, ratio / fitted->signal));
        worst = fmax(worst, fabs(excess_of(fitted)) / fmax(measured, least_allowed_excess(test, slicing, fitted)));
    }
    return worst;
}

double sec_factor_test_score(sec_factor_test *test, const double *got) {
    double worst = 0;
    for (int k = 0; k < test->slicings; k++) {
        fit(test, &test->slicing[k], got);
        worst = fmax(worst, score_slicing(test, &test->slicing[k]));
    }
    return worst;
}
