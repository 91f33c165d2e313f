/* Measures the distance between two tensors. Each block of elements takes the fastest path that is accurate for it: a
 * vectorised loop over floats, a vectorised loop over doubles, or one element at a time in long double. All three
 * apply the rule of sec_tolerance, and tests/properties.c holds them to the same results. */
#include "verify/compare/distance.h"

#include "core/compare.h"
#include "core/simd.h"
#include "core/status.h"
#include "verify/compare/stats.h"

#include <float.h>
#include <string.h>

enum { BLOCK_SIZE = 1024, NO_NEW_WORST = -1 };

static const int64_t DOUBLE_EXPONENT_MASK = 0x7ff0000000000000;
static const int64_t DOUBLES_PER_BINADE = (int64_t)1 << (DBL_MANT_DIG - 1);

/* If the largest |b| or the largest error of a block is below these, the squares may underflow in a double. */
static const double MIN_SQUARABLE_VALUE = 1e-130;
static const double MIN_SQUARABLE_ERROR = 1e-150;

/* Returns the float type whose ULPs are counted, which is the less precise of the two, or 0 if both are integers. */
static secant_dtype ulp_dtype_of(const sec_distance *distance) {
    const secant_dtype a_dtype = sec_part_of(distance->a_dtype);
    const secant_dtype b_dtype = sec_part_of(distance->b_dtype);
    const secant_dtype coarser = sec_dtype(a_dtype)->eps >= sec_dtype(b_dtype)->eps ? a_dtype : b_dtype;

    if (!sec_is_float(coarser)) return 0;
    return coarser == SEC_WIDE ? SECANT_F64 : coarser;
}

/* Whether one tensor may be the other, rounded to another float type. */
static bool allows_rounding(const sec_distance *distance) {
    const secant_dtype a_dtype = sec_part_of(distance->a_dtype);
    const secant_dtype b_dtype = sec_part_of(distance->b_dtype);
    return a_dtype != b_dtype && sec_is_float(a_dtype) && sec_is_float(b_dtype);
}

double sec_distance_bound(const sec_distance *distance, double a, double b) {
    if (!ulp_dtype_of(distance) || !isfinite(b)) return 0;

    double rounding = 0;
    if (allows_rounding(distance)) {
        const double smaller = SEC_MIN(fabs(a), fabs(b));
        const double a_ulp = sec_ulp(smaller, sec_part_of(distance->a_dtype));
        const double b_ulp = sec_ulp(smaller, sec_part_of(distance->b_dtype));
        rounding = fmax(a_ulp, b_ulp) / 2;
    }
    return distance->tolerance.atol + distance->tolerance.rtol * fabs(b) + rounding;
}

double sec_distance_relative(const sec_distance *distance) {
    if (distance->sum_error_squared == 0) return 0;
    return (double)sqrtl(distance->sum_error_squared / distance->sum_b_squared);
}

/* ---- Counting ULPs, in ways that vectorise ---- */

/* What it takes to count the ULPs of a float type between values that are held in doubles. */
typedef struct {
    double min_normal;
    double ulps_per_ordinal; /* the type's ULPs in one ULP of a double */
} ulp_scale;

static ulp_scale ulp_scale_of(secant_dtype dtype) {
    return (ulp_scale){.min_normal = sec_dtype(dtype)->tiny, .ulps_per_ordinal = DBL_EPSILON / sec_dtype(dtype)->eps};
}

static inline int64_t bits_of_double(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Numbers the doubles in order, such that all neighbours in a float type are equally far apart. That type's subnormal
 * numbers, below `min_normal`, are spaced like its lowest binade, so they are moved up into it to be numbered. */
static inline int64_t double_ordinal(double value, double min_normal) {
    const double magnitude = fabs(value);
    const double normalised = magnitude < min_normal ? magnitude + min_normal : magnitude;
    const int64_t subnormals_below = magnitude < min_normal ? 0 : DOUBLES_PER_BINADE;
    const int64_t ordinal = bits_of_double(normalised) - bits_of_double(min_normal) + subnormals_below;
    return value < 0 ? -ordinal : ordinal;
}

static inline double ulps_between_doubles(double a, double b, double min_normal, double ulps_per_ordinal) {
    const int64_t a_ordinal = double_ordinal(a, min_normal);
    const int64_t b_ordinal = double_ordinal(b, min_normal);
    const uint64_t ordinals = (uint64_t)SEC_MAX(a_ordinal, b_ordinal) - (uint64_t)SEC_MIN(a_ordinal, b_ordinal);
    return (double)ordinals * ulps_per_ordinal;
}

/* Numbers the floats in order, with both zeros at 0. */
static inline int32_t float_ordinal(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits < 0 ? INT32_MIN - bits : bits;
}

static inline uint32_t ulps_between_floats(float a, float b) {
    const int32_t a_ordinal = float_ordinal(a);
    const int32_t b_ordinal = float_ordinal(b);
    return (uint32_t)SEC_MAX(a_ordinal, b_ordinal) - (uint32_t)SEC_MIN(a_ordinal, b_ordinal);
}

/* Returns half an ULP of a float type at a magnitude. */
static inline double half_ulp(double magnitude, double min_normal, double half_eps) {
    const int64_t exponent_bits = bits_of_double(SEC_MAX(magnitude, min_normal)) & DOUBLE_EXPONENT_MASK;
    double power_of_two;
    memcpy(&power_of_two, &exponent_bits, sizeof power_of_two);
    return power_of_two * half_eps;
}

/* ---- The worst element ---- */

/* Whether an error would be the new `worst_error`. Any mismatch is worse than any element that matches. */
static bool is_new_worst(const sec_distance *distance, double error, bool is_mismatch) {
    const bool had_mismatch = distance->mismatches > 0;
    if (is_mismatch != had_mismatch) return is_mismatch;
    return error > distance->worst_error;
}

bool sec_distance_merge(sec_distance *total, const sec_distance *later) {
    const bool has_worst = is_new_worst(total, later->worst_error, later->mismatches > 0);
    if (has_worst) total->worst_error = later->worst_error;

    total->mismatches += later->mismatches;
    total->nonfinite_mismatches += later->nonfinite_mismatches;
    total->max_abs = fmax(total->max_abs, later->max_abs);
    total->max_ulps = fmax(total->max_ulps, later->max_ulps);

    total->sum_error_squared += later->sum_error_squared;
    total->sum_b_squared += later->sum_b_squared;
    total->sum_error_times_b += later->sum_error_times_b;
    return has_worst;
}

/* ---- One element at a time, in long double ---- */

static double exact_error(long double a, long double b, bool nan_equal) {
    if (nan_equal && isnan(a) && isnan(b)) return 0;
    if (!isfinite(a) || !isfinite(b)) return sec_error((double)a, (double)b);
    if (a == b) return 0;

    /* The difference of two long doubles may be too small for a double, and must not then become 0. */
    return fmax((double)fabsl(a - b), DBL_TRUE_MIN);
}

/* Adds two real numbers, which are `error` apart, to the sums and the maxima. Returns whether they match. */
static bool add_real_pair(sec_distance *distance, long double a, long double b, double error) {
    if (isfinite(a) && isfinite(b)) {
        distance->sum_error_squared += (a - b) * (a - b);
        distance->sum_b_squared += b * b;
        distance->sum_error_times_b += (a - b) * b;
    }

    const secant_dtype ulp_dtype = ulp_dtype_of(distance);
    double ulps = error;
    if (ulp_dtype && isfinite((double)a) && isfinite((double)b)) {
        const ulp_scale scale = ulp_scale_of(ulp_dtype);
        ulps = ulps_between_doubles((double)a, (double)b, scale.min_normal, scale.ulps_per_ordinal);
    }
    distance->max_abs = fmax(distance->max_abs, error);
    distance->max_ulps = fmax(distance->max_ulps, ulps);

    if (sec_within(error, sec_distance_bound(distance, (double)a, (double)b))) return true;
    const bool has_ulp_tolerance = ulp_dtype && distance->tolerance.ulps > 0;
    return has_ulp_tolerance && sec_within(ulps, distance->tolerance.ulps);
}

/* Adds a[index] and b[index], and returns whether they are the new worst. Complex numbers match if both parts do. */
static bool add_element(sec_distance *distance, const void *a, const void *b, int64_t index) {
    const int part_count = sec_parts(distance->a_dtype);
    double largest_error = 0;
    bool is_mismatch = false;
    bool is_finite = true;
    for (int part = 0; part < part_count; part++) {
        const long double a_part = sec_exact_value(a, sec_part_of(distance->a_dtype), index * part_count + part);
        const long double b_part = sec_exact_value(b, sec_part_of(distance->b_dtype), index * part_count + part);
        const double error = exact_error(a_part, b_part, distance->tolerance.nan_equal);

        if (!add_real_pair(distance, a_part, b_part, error)) is_mismatch = true;
        if (!isfinite(a_part) || !isfinite(b_part)) is_finite = false;
        largest_error = fmax(largest_error, error);
    }

    const bool is_worst = is_new_worst(distance, largest_error, is_mismatch);
    if (is_worst) distance->worst_error = largest_error;
    if (is_mismatch) distance->mismatches++;
    if (is_mismatch && !is_finite) distance->nonfinite_mismatches++;
    return is_worst;
}

/* Adds a block, and returns the index of its new worst element, or NO_NEW_WORST. */
static int64_t add_block_exactly(sec_distance *distance, const void *a, const void *b, int64_t count) {
    int64_t worst_index = NO_NEW_WORST;
    for (int64_t i = 0; i < count; i++) {
        if (add_element(distance, a, b, i)) worst_index = i;
    }
    return worst_index;
}

/* ---- A block at a time, vectorised ---- */

/* The tolerance, in a form that a loop can apply without branches. */
typedef struct {
    double rtol;
    double atol;
    double ulps; /* -infinity, which no distance is within, unless the tolerance has ULPs */
    ulp_scale scale;

    /* These describe the two dtypes where a rounding is allowed, and are 0 otherwise. */
    double a_half_eps;
    double a_min_normal;
    double b_half_eps;
    double b_min_normal;
} vector_tolerance;

typedef struct {
    double sum_error_squared;
    double sum_b_squared;
    double sum_error_times_b;
    int64_t mismatches;
    double max_abs;
    double max_ulps;
    double max_mismatch_error;
    double max_abs_b; /* only measure_doubles sets it */
} block_totals;

static vector_tolerance vector_tolerance_of(const sec_distance *distance) {
    vector_tolerance tolerance = {.ulps = -INFINITY};
    const secant_dtype ulp_dtype = ulp_dtype_of(distance);
    if (!ulp_dtype) return tolerance;

    tolerance.rtol = distance->tolerance.rtol;
    tolerance.atol = distance->tolerance.atol;
    tolerance.scale = ulp_scale_of(ulp_dtype);
    if (distance->tolerance.ulps > 0) tolerance.ulps = distance->tolerance.ulps;

    if (allows_rounding(distance)) {
        tolerance.a_half_eps = sec_dtype(distance->a_dtype)->eps / 2;
        tolerance.a_min_normal = sec_dtype(distance->a_dtype)->tiny;
        tolerance.b_half_eps = sec_dtype(distance->b_dtype)->eps / 2;
        tolerance.b_min_normal = sec_dtype(distance->b_dtype)->tiny;
    }
    return tolerance;
}

/* Measures a block of doubles. `mismatch_errors` gets the error of each mismatch, and 0 for each element that matches.
 * The totals mean nothing unless are_totals_accurate says so. */
SEC_CLONED static block_totals measure_doubles(const vector_tolerance *shared_tolerance, const double *a,
                                               const double *b, int64_t count, double *mismatch_errors) {
    /* A local copy, which the compiler knows that the stores of the loop cannot change. */
    const vector_tolerance tolerance = *shared_tolerance;

    double sum_error_squared = 0;
    double sum_b_squared = 0;
    double sum_error_times_b = 0;
    double mismatches = 0;
    double max_abs = 0;
    double max_ulps = 0;
    double max_mismatch_error = 0;
    double max_abs_b = 0;
#pragma omp simd reduction(+ : sum_error_squared, sum_b_squared, sum_error_times_b, mismatches)                        \
    reduction(max : max_abs, max_ulps, max_mismatch_error, max_abs_b)
    for (int64_t i = 0; i < count; i++) {
        const double difference = a[i] - b[i];
        const double error = fabs(difference);
        const double ulps =
            ulps_between_doubles(a[i], b[i], tolerance.scale.min_normal, tolerance.scale.ulps_per_ordinal);

        const double smaller = SEC_MIN(fabs(a[i]), fabs(b[i]));
        const double a_rounding = half_ulp(smaller, tolerance.a_min_normal, tolerance.a_half_eps);
        const double b_rounding = half_ulp(smaller, tolerance.b_min_normal, tolerance.b_half_eps);
        const double bound = tolerance.atol + tolerance.rtol * fabs(b[i]) + SEC_MAX(a_rounding, b_rounding);
        const bool matches = (error <= bound) | (ulps <= tolerance.ulps);

        sum_error_squared += difference * difference;
        sum_b_squared += b[i] * b[i];
        sum_error_times_b += difference * b[i];
        mismatches += matches ? 0 : 1;
        mismatch_errors[i] = matches ? 0 : error;
        max_abs = SEC_MAX(max_abs, error);
        max_ulps = SEC_MAX(max_ulps, ulps);
        max_mismatch_error = SEC_MAX(max_mismatch_error, mismatch_errors[i]);
        max_abs_b = SEC_MAX(max_abs_b, fabs(b[i]));
    }

    return (block_totals){
        .sum_error_squared = sum_error_squared,
        .sum_b_squared = sum_b_squared,
        .sum_error_times_b = sum_error_times_b,
        .mismatches = (int64_t)mismatches,
        .max_abs = max_abs,
        .max_ulps = max_ulps,
        .max_mismatch_error = max_mismatch_error,
        .max_abs_b = max_abs_b,
    };
}

/* Measures the usual block: floats of one type, with a tolerance of only `rtol` and `atol`. The totals mean nothing
 * unless their sums are finite. */
SEC_CLONED static block_totals measure_floats(double rtol, double atol, const float *a, const float *b, int64_t count) {
    double sum_error_squared = 0;
    double sum_b_squared = 0;
    double sum_error_times_b = 0;
    double mismatches = 0;
    double max_abs = 0;
    double max_mismatch_error = 0;
    uint32_t max_ulps = 0;
#pragma omp simd simdlen(16) reduction(+ : sum_error_squared, sum_b_squared, sum_error_times_b, mismatches)            \
    reduction(max : max_abs, max_mismatch_error, max_ulps)
    for (int64_t i = 0; i < count; i++) {
        const double expected = b[i];
        const double difference = a[i] - expected;
        const double error = fabs(difference);
        const double one_if_mismatch = error <= atol + rtol * fabs(expected) ? 0 : 1;
        const uint32_t ulps = ulps_between_floats(a[i], b[i]);

        sum_error_squared += difference * difference;
        sum_b_squared += expected * expected;
        sum_error_times_b += difference * expected;
        max_abs = SEC_MAX(max_abs, error);
        mismatches += one_if_mismatch;
        max_mismatch_error = SEC_MAX(max_mismatch_error, one_if_mismatch * error);
        max_ulps = SEC_MAX(max_ulps, ulps);
    }

    return (block_totals){
        .sum_error_squared = sum_error_squared,
        .sum_b_squared = sum_b_squared,
        .sum_error_times_b = sum_error_times_b,
        .mismatches = (int64_t)mismatches,
        .max_abs = max_abs,
        .max_ulps = max_ulps,
        .max_mismatch_error = max_mismatch_error,
    };
}

/* The sums are not finite if the block has a NaN or Inf, or if a square has overflowed. */
static bool has_finite_sums(const block_totals *totals) {
    return isfinite(totals->sum_error_squared + totals->sum_b_squared);
}

/* Whether doubles were wide enough for a block's values and their squares. */
static bool are_totals_accurate(const sec_distance *distance, const block_totals *totals) {
    const bool values_underflow = totals->max_abs_b > 0 && totals->max_abs_b < MIN_SQUARABLE_VALUE;
    const bool errors_underflow = totals->max_abs > 0 && totals->max_abs < MIN_SQUARABLE_ERROR;
    const bool has_integers = !sec_is_float(distance->a_dtype) || !sec_is_float(distance->b_dtype);
    const bool may_round_integers = has_integers && totals->max_abs_b + totals->max_abs >= SEC_EXACT_INTEGER_LIMIT;
    return has_finite_sums(totals) && !values_underflow && !errors_underflow && !may_round_integers;
}

static double worst_error_of(const block_totals *totals) {
    return totals->mismatches > 0 ? totals->max_mismatch_error : totals->max_abs;
}

static bool has_new_worst(const sec_distance *distance, const block_totals *totals) {
    return is_new_worst(distance, worst_error_of(totals), totals->mismatches > 0);
}

static void add_totals(sec_distance *distance, const block_totals *totals) {
    if (has_new_worst(distance, totals)) distance->worst_error = worst_error_of(totals);
    distance->mismatches += totals->mismatches;

    distance->sum_error_squared += totals->sum_error_squared;
    distance->sum_b_squared += totals->sum_b_squared;
    distance->sum_error_times_b += totals->sum_error_times_b;

    /* The ULP of an integer is 1. */
    const double max_ulps = ulp_dtype_of(distance) ? totals->max_ulps : totals->max_abs;
    distance->max_abs = fmax(distance->max_abs, totals->max_abs);
    distance->max_ulps = fmax(distance->max_ulps, max_ulps);
}

/* Returns the most ULPs between two blocks of f16 or of bf16, in both of which the bits of the magnitude count them. */
SEC_CLONED static double most_ulps_between_halves(const int16_t *a, const int16_t *b, int64_t count) {
    uint16_t most = 0;
#pragma omp simd reduction(max : most)
    for (int64_t i = 0; i < count; i++) {
        const int16_t a_ordinal = (int16_t)(a[i] < 0 ? INT16_MIN - a[i] : a[i]);
        const int16_t b_ordinal = (int16_t)(b[i] < 0 ? INT16_MIN - b[i] : b[i]);
        const uint16_t ulps = (uint16_t)(SEC_MAX(a_ordinal, b_ordinal) - SEC_MIN(a_ordinal, b_ordinal));
        most = SEC_MAX(most, ulps);
    }
    return most;
}

/* Adds a block if measure_floats applies to it and it holds no new worst element, which that loop could not locate.
 * Returns whether it did. */
static bool try_add_floats(sec_distance *distance, const void *a, const void *b, int64_t count) {
    const secant_dtype dtype = distance->a_dtype;
    if (distance->b_dtype != dtype || distance->tolerance.ulps > 0) return false;

    _Alignas(64) float a_buffer[BLOCK_SIZE];
    _Alignas(64) float b_buffer[BLOCK_SIZE];
    const float *a_floats = sec_as_floats(a_buffer, a, dtype, count);
    const float *b_floats = sec_as_floats(b_buffer, b, dtype, count);
    if (!a_floats) return false;

    block_totals totals = measure_floats(distance->tolerance.rtol, distance->tolerance.atol, a_floats, b_floats, count);
    if (dtype != SECANT_F32) totals.max_ulps = most_ulps_between_halves(a, b, count);
    if (!has_finite_sums(&totals) || has_new_worst(distance, &totals)) return false;

    add_totals(distance, &totals);
    return true;
}

/* Returns the index of the first element of a block that has the block's worst error. */
static int64_t locate_worst(const block_totals *totals, const double *a, const double *b, const double *mismatch_errors,
                            int64_t count) {
    const double worst_error = worst_error_of(totals);
    for (int64_t i = 0; i < count; i++) {
        const double error = totals->mismatches > 0 ? mismatch_errors[i] : fabs(a[i] - b[i]);
        if (error == worst_error) return i;
    }
    return count - 1;
}

/* Adds a block, and returns the index of its new worst element, or NO_NEW_WORST. */
static int64_t add_block(sec_distance *distance, const vector_tolerance *tolerance, const void *a, const void *b,
                         int64_t count) {
    const bool is_complex = sec_parts(distance->a_dtype) > 1;
    const bool has_long_doubles = distance->a_dtype == SEC_WIDE || distance->b_dtype == SEC_WIDE;
    if (is_complex || has_long_doubles) return add_block_exactly(distance, a, b, count);

    if (try_add_floats(distance, a, b, count)) return NO_NEW_WORST;

    double a_doubles[BLOCK_SIZE];
    double b_doubles[BLOCK_SIZE];
    double mismatch_errors[BLOCK_SIZE];
    sec_to_double(a_doubles, a, distance->a_dtype, count);
    sec_to_double(b_doubles, b, distance->b_dtype, count);
    const block_totals totals = measure_doubles(tolerance, a_doubles, b_doubles, count, mismatch_errors);
    if (!are_totals_accurate(distance, &totals)) return add_block_exactly(distance, a, b, count);

    const bool holds_new_worst = has_new_worst(distance, &totals);
    add_totals(distance, &totals);
    return holds_new_worst ? locate_worst(&totals, a_doubles, b_doubles, mismatch_errors, count) : NO_NEW_WORST;
}

int64_t sec_distance_add(sec_distance *distance, const void *a, const void *b, int64_t count) {
    const vector_tolerance tolerance = vector_tolerance_of(distance);
    const int a_element_size = sec_dtype(distance->a_dtype)->size;
    const int b_element_size = sec_dtype(distance->b_dtype)->size;

    int64_t worst_index = NO_NEW_WORST;
    for (int64_t start = 0; start < count; start += BLOCK_SIZE) {
        const void *a_block = (const char *)a + start * a_element_size;
        const void *b_block = (const char *)b + start * b_element_size;
        const int64_t length = SEC_MIN(BLOCK_SIZE, count - start);

        const int64_t worst_in_block = add_block(distance, &tolerance, a_block, b_block, length);
        if (worst_in_block != NO_NEW_WORST) worst_index = start + worst_in_block;
    }
    return worst_index;
}
