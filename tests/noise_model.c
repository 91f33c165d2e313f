/* The noise model and its score, against hand arithmetic. The limits are written out here, and not taken from
 * thresholds.h, so that a change to one of them shows. */
#include "verify/checks/noise_model.h"
#include "core/compare.h"
#include "tests/tap.h"
#include "verify/checks/noise_score.h"

#include <float.h>

enum { ROW = 4, MOST_ELEMENTS = 1024 };

static const double ZEROS[2 * ROW] = {0};

static bool is_near(double got, double expected) {
    return got == expected || fabs(got - expected) <= 1e-9 * fmin(fabs(got), fabs(expected));
}

static bool row_is(const double *got, double first, double second, double third, double fourth) {
    return is_near(got[0], first) && is_near(got[1], second) && is_near(got[2], third) && is_near(got[3], fourth);
}

static sec_expected expected_in(secant_dtype dtype, const double *values, int64_t count) {
    return (sec_expected){.values = values, .count = count, .dtype = dtype, .precision = sec_storage_precision(dtype)};
}

/* Gives each element its noise, and returns the totals. */
static sec_noise estimate(const sec_expected *expected, const sec_noise_samples *samples, double *of_element) {
    sec_noise noise = {0};
    noise.of_element = of_element;
    sec_estimate_noise(expected, samples, &noise);
    return noise;
}

/* Estimates the noise of a row of zeros from one run. */
static sec_noise estimate_row(secant_dtype dtype, const double *squared_errors, double *noise) {
    const sec_expected expected = expected_in(dtype, ZEROS, ROW);
    const sec_noise_samples samples = {.squared_errors = squared_errors, .runs = 1, .row_length = ROW};
    return estimate(&expected, &samples, noise);
}

/* Returns the noise of a result of one element, from one run. */
static double noise_of(secant_dtype dtype, double value, double error) {
    const double squared_error = error * error;
    const sec_expected expected = expected_in(dtype, &value, 1);
    const sec_noise_samples samples = {.squared_errors = &squared_error, .runs = 1, .row_length = 1};

    double noise;
    estimate(&expected, &samples, &noise);
    return noise;
}

static void test_the_floor_of_a_row(void) {
    /* Over 4 runs, the rows' mean squared errors are 64 / 4 / 4 = 4 and 1 / 4. */
    const double squared_errors[2 * ROW] = {0, 4, 24, 36, 1, 1, 1, 1};
    const sec_expected expected = expected_in(SECANT_F32, ZEROS, SEC_COUNT(ZEROS));
    const sec_noise_samples samples = {.squared_errors = squared_errors, .runs = 4, .row_length = ROW};

    double noise[2 * ROW];
    estimate(&expected, &samples, noise);
    OK(row_is(noise, 2, 2, sqrt(6), 3),
       "an element's noise is its RMS error over the runs, or its row's if that is more");
    OK(row_is(&noise[ROW], 0.5, 0.5, 0.5, 0.5), "a noisy row does not raise the next one");

    estimate_row(SECANT_F32, (const double[]){1, 1, 1, 9997}, noise);
    OK(row_is(noise, 50, 50, 50, sqrt(9997)), "one noisy element may raise its row to 50 times the median");

    estimate_row(SECANT_F32, (const double[]){1, 1, 1, 1e12}, noise);
    OK(row_is(noise, 100, 100, 100, 1e6), "but to no more than 100 times");

    const sec_noise totals = estimate_row(SECANT_BF16, (const double[]){1, 1, 1, 9997}, noise);
    OK(row_is(noise, 10, 10, 10, sqrt(9997)), "and in 16 bits to no more than 10 times");
    OK(is_near(totals.total_variance, 10000) && is_near(totals.largest_variance, 9997),
       "the totals are of the elements' own noise");

    estimate_row(SECANT_F32, (const double[]){2, 10, NAN, 0}, noise);
    OK(row_is(noise, 2, sqrt(10), INFINITY, 2), "an element that was NaN in a run is not judged, and not in the mean");
}

static void test_the_floor_of_a_column(void) {
    const double squared_errors[] = {1, 1e6, 1, 0, 1, 4e6};
    sec_expected expected = expected_in(SECANT_BF16, ZEROS, SEC_COUNT(squared_errors));
    sec_noise_samples samples = {.squared_errors = squared_errors, .runs = 1, .row_length = 2};

    double noise[SEC_COUNT(squared_errors)];
    estimate(&expected, &samples, noise);
    OK(noise[3] <= 1, "an element whose runs were exact by luck has no more noise than its row");

    samples.pools_columns = true;
    estimate(&expected, &samples, noise);
    OK(is_near(noise[3], 1000) && is_near(noise[5], 2000), "or than the median of its column, if those are pooled");
}

static void test_storage(void) {
    OK(is_near(noise_of(SECANT_F32, -1024, 0), 0x1p-14), "storing adds half a rounding in f32");
    OK(is_near(noise_of(SECANT_F64, 1024, 0), 0x1p-43), "and in f64");
    OK(is_near(noise_of(SECANT_BF16, 1024, 0), 2), "and a quarter in bf16");
    OK(is_near(noise_of(SECANT_BF16, 1536, 4), 5), "its variance adds to that of the runs");
    OK(is_near(noise_of(SECANT_F32, 0, 0), FLT_MIN), "a zero in f32 may be off by any subnormal number");
    OK(is_near(noise_of(SECANT_F16, 0, 0), 0x1p-24), "a zero in f16 only by the smallest");
    OK(noise_of(SECANT_F64, 1e-200, 0) > 1e-217, "a noise whose square underflows is kept");
}

static void test_further_floors(void) {
    const double values[ROW] = {0, 0, 0, 0};
    const double least_noise[ROW] = {0, 0, 0, 7};
    const double rounding_scale[ROW] = {100, 300, 0, 100};
    const sec_expected expected = expected_in(SECANT_F64, values, ROW);
    const sec_noise_samples samples = {
        .squared_errors = ZEROS,
        .runs = 1,
        .row_length = 1,
        .least_noise = least_noise,
        .rounding_scale = rounding_scale,
        .noise_at_scale = 0.01,
    };

    double noise[ROW];
    estimate(&expected, &samples, noise);
    OK(row_is(noise, 1, 3, DBL_MIN, 7), "an element's rounding scale and its least noise are floors");
}

/* The values have an RMS of 1000, and the RMS limit is 8. */
static void test_a_declared_accuracy(void) {
    const double values[ROW] = {0, 0, 0, -2000};
    sec_expected expected = expected_in(SECANT_F64, values, ROW);
    expected.accuracy = 0.008;
    const sec_noise_samples samples = {.squared_errors = ZEROS, .runs = 1, .row_length = 1};

    double noise[ROW];
    estimate(&expected, &samples, noise);
    OK(row_is(noise, 1, 1, 1, 2), "an accuracy is relative to an element, or to its tensor if that is larger");
}

/* The largest f16 is 65504, below which a value and 16 times its noise must stay. Storing gives a noise of about 16. */
static void test_overflow(void) {
    OK(isfinite(noise_of(SECANT_F16, 65200, 0)), "65200 is judged in f16");
    OK(isinf(noise_of(SECANT_F16, -65300, 0)), "-65300 is not, since rounding alone might overflow");
    OK(isfinite(noise_of(SECANT_F16, 60000, 340)), "60000 with a noise of 340 is judged");
    OK(isinf(noise_of(SECANT_F16, 60000, 345)), "and with a noise of 345 it is not");
    OK(isinf(noise_of(SECANT_F32, NAN, 0)) && isinf(noise_of(SECANT_F32, INFINITY, 0)),
       "nor is an expected value that is not finite");
}

static bool passes(sec_noise_score score) {
    return sec_within(score.bound_fraction, 1);
}

static void test_integers(void) {
    const double values[ROW] = {3, 1e6, 5, 7};
    const double squared_errors[ROW] = {0, 0, 1, 0};
    const double least_noise[ROW] = {0, 0, 0, 0.125};
    const sec_expected expected = expected_in(SECANT_I32, values, ROW);
    const sec_noise_samples samples = {
        .squared_errors = squared_errors,
        .runs = 1,
        .row_length = ROW,
        .least_noise = least_noise,
    };

    double of_element[ROW];
    const sec_noise noise = estimate(&expected, &samples, of_element);

    const sec_noise_score exact = sec_score_result(&expected, &noise, values);
    OK(passes(exact) && exact.sharpness.resolution == 0, "equal integers pass, with a resolution of 0");
    OK(!passes(sec_score_result(&expected, &noise, (const double[]){3, 1e6 + 1, 5, 7})),
       "an integer that is off by one fails, however large it is");
    OK(passes(sec_score_result(&expected, &noise, (const double[]){3, 1e6, 0, 0})),
       "an integer that a perturbed run changed may be anything");

    of_element[1] = INFINITY;
    const sec_sharpness tied = sec_score_result(&expected, &noise, (const double[]){3, 0, 0, 0}).sharpness;
    OK(isinf(tied.resolution) && tied.limit == SEC_LIMITED_BY_TIES, "if most differ at ties, nothing has been shown");
    OK(sec_score_result(&expected, &noise, values).sharpness.resolution == 0, "but equal ones need no bound");
}

/* A result for the score alone. */
typedef struct {
    secant_dtype dtype;
    int count;
    double expected[MOST_ELEMENTS];
    double noise[MOST_ELEMENTS];
    double got[MOST_ELEMENTS];
} result;

static const double NOISE = 0.25;

/* Makes a result whose elements all have one value and one error, both in units of the noise. The signs alternate. */
static void fill(result *tensor, secant_dtype dtype, int count, double value, double error) {
    tensor->dtype = dtype;
    tensor->count = count;
    for (int i = 0; i < count; i++) {
        const double sign = i % 2 ? -1 : 1;
        tensor->noise[i] = NOISE;
        tensor->expected[i] = sign * value * NOISE;
        tensor->got[i] = sign * (value + error) * NOISE;
    }
}

/* Scores a result whose noise, before it was raised to that of the neighbours, was a fraction of what it is. */
static sec_noise_score score_with_own_noise(result *tensor, double fraction) {
    sec_noise noise = {.of_element = tensor->noise, .largest_variance = pow(fraction * NOISE, 2)};
    for (int i = 0; i < tensor->count; i++)
        if (isfinite(tensor->noise[i])) noise.total_variance += noise.largest_variance;

    const sec_expected expected = expected_in(tensor->dtype, tensor->expected, tensor->count);
    return sec_score_result(&expected, &noise, tensor->got);
}

static sec_noise_score score_of(result *tensor) {
    return score_with_own_noise(tensor, 1);
}

/* Returns whether an error in every element passes just below a limit, and fails just above it. */
static bool has_rms_limit(secant_dtype dtype, int count, double limit) {
    result tensor;
    fill(&tensor, dtype, count, 100, 0.999 * limit);
    if (!passes(score_of(&tensor))) return false;

    fill(&tensor, dtype, count, 100, 1.001 * limit);
    return !passes(score_of(&tensor));
}

/* Returns whether an error in one element of many passes just below a limit, and fails just above it. */
static bool has_worst_limit(secant_dtype dtype, double limit) {
    result tensor;
    fill(&tensor, dtype, MOST_ELEMENTS, 100, 0);
    tensor.got[500] = tensor.expected[500] + 0.999 * limit * NOISE;
    if (!passes(score_of(&tensor))) return false;

    tensor.got[500] = tensor.expected[500] - 1.001 * limit * NOISE;
    return !passes(score_of(&tensor));
}

static void test_the_limits(void) {
    static const int counts[] = {1, 2, 32, MOST_ELEMENTS};
    for (int c = 0; c < SEC_COUNT(counts); c++) {
        const int n = counts[c];
        OK(has_rms_limit(SECANT_F32, n, 8 + 32. / n) && has_rms_limit(SECANT_F64, n, 8 + 32. / n),
           "the RMS limit in f32 and f64 is 8 + 32/n, for n = %d", n);
        OK(has_rms_limit(SECANT_F16, n, 3 + 13. / n) && has_rms_limit(SECANT_BF16, n, 3 + 13. / n),
           "the RMS limit in 16 bits is 3 + 13/n, for n = %d", n);
    }

    OK(has_worst_limit(SECANT_F32, 40) && has_worst_limit(SECANT_F64, 40), "the worst limit in f32 and f64 is 40");
    OK(has_worst_limit(SECANT_F16, 16) && has_worst_limit(SECANT_BF16, 16), "the worst limit in 16 bits is 16");
}

/* With 32 elements the RMS limit is 9, and with 16 it is 10. */
static void test_the_resolution(void) {
    result tensor;
    fill(&tensor, SECANT_F32, 32, 1000, 0);
    const sec_sharpness sharpness = score_of(&tensor).sharpness;
    OK(is_near(sharpness.resolution, 0.009), "values of 1000 times the noise have a resolution of 9 / 1000");
    OK(is_near(sharpness.allowed_norm, 40 * NOISE * sqrt(32)), "the allowed norm has the worst limit in each element");

    for (int i = 0; i < 32; i++) tensor.got[i] = tensor.expected[i] * (1 + sharpness.resolution);
    OK(is_near(score_of(&tensor).bound_fraction, 1), "a relative error of the resolution is just at the limit");

    for (int i = 0; i < 16; i++) tensor.noise[i] = INFINITY;
    OK(is_near(score_of(&tensor).sharpness.resolution, 0.01), "only the elements that are judged count");

    tensor.noise[16] = INFINITY;
    OK(isinf(score_of(&tensor).sharpness.resolution), "with fewer than half of them there is no resolution");

    tensor.got[31] = 0;
    OK(!passes(score_of(&tensor)), "but an error among them still fails");
}

static void test_the_norm(void) {
    result tensor;
    fill(&tensor, SECANT_BF16, MOST_ELEMENTS, 100, 2);
    OK(passes(score_with_own_noise(&tensor, 0.67)) && !passes(score_with_own_noise(&tensor, 0.66)),
       "the norm of the error is held to the elements' own noise, without their neighbours'");
}

static void test_below_noise(void) {
    result tensor;
    fill(&tensor, SECANT_F32, 32, 0.99, 0);
    OK(score_of(&tensor).is_below_noise, "expected values within their noise are below it");

    fill(&tensor, SECANT_F32, 32, 1.01, 0);
    OK(!score_of(&tensor).is_below_noise, "and values beyond it are not");

    fill(&tensor, SECANT_F32, 32, 0, 0);
    for (int i = 0; i < 32; i++) tensor.noise[i] = INFINITY;
    const sec_noise_score unjudged = score_of(&tensor);
    OK(!unjudged.is_below_noise && isinf(unjudged.sharpness.resolution), "nor is a result of which nothing was judged");
}

static bool is_resolved_with(double expected, double got) {
    result tensor;
    fill(&tensor, SECANT_F32, 32, 1000, 0);
    tensor.noise[7] = INFINITY;
    tensor.expected[7] = expected;
    tensor.got[7] = got;
    return isfinite(score_of(&tensor).sharpness.resolution);
}

static void test_elements_with_no_bound(void) {
    OK(is_resolved_with(-INFINITY, -INFINITY), "an infinity may meet the same infinity");
    OK(is_resolved_with(-INFINITY, -FLT_MAX), "or a huge number that stands for it");
    OK(!is_resolved_with(-INFINITY, 0) && !is_resolved_with(-INFINITY, INFINITY) && !is_resolved_with(-INFINITY, NAN),
       "anything else leaves the result unresolved");
    OK(is_resolved_with(3e38, INFINITY), "a number near overflow may overflow");
    OK(!is_resolved_with(3e38, NAN), "but not become NaN");
}

static void test_results_that_are_not_finite(void) {
    static const double bad_values[] = {NAN, INFINITY, -INFINITY};
    for (int v = 0; v < SEC_COUNT(bad_values); v++) {
        int passed = 0;
        for (int i = 0; i < 32; i++) {
            result tensor;
            fill(&tensor, SECANT_F32, 32, 1000, 0);
            tensor.got[i] = bad_values[v];
            if (passes(score_of(&tensor))) passed++;
        }
        OK(passed == 0, "a single %g fails, in whichever element it is", bad_values[v]);
    }
}

int main(void) {
    test_the_floor_of_a_row();
    test_the_floor_of_a_column();
    test_storage();
    test_further_floors();
    test_a_declared_accuracy();
    test_overflow();
    test_integers();
    test_the_limits();
    test_the_resolution();
    test_the_norm();
    test_below_noise();
    test_elements_with_no_bound();
    test_results_that_are_not_finite();
    return tap_done();
}
