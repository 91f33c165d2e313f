#include "verify/compare/distance.h"

#include "core/compare.h"
#include "core/simd.h"
#include "core/status.h"
#include "verify/compare/stats.h"

#include <float.h>

enum { BLOCK = 1024 };

/* The float type in whose steps ULPs are counted; 0 if both are integers. */
static secant_dtype coarser(const sec_distance *d) {
    const secant_dtype a = sec_part_of(d->dtype[0]), b = sec_part_of(d->dtype[1]);
    const secant_dtype dtype = sec_dtype(a)->eps >= sec_dtype(b)->eps ? a : b;
    return !sec_is_float(dtype) ? 0 : dtype == SEC_WIDE ? SECANT_F64 : dtype;
}

static inline int64_t bits_of(double x) {
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Numbers the doubles so that neighbours in a type whose least normal number is `tiny` are eps 2^52 apart. */
static inline int64_t rank_of(double x, double tiny) {
    const double size = fabs(x), lifted = size < tiny ? size + tiny : size;
    const int64_t rank = bits_of(lifted) - bits_of(tiny) + (size < tiny ? 0 : (int64_t)1 << 52);
    return x < 0 ? -rank : rank;
}

static inline double ulps_between(double a, double b, double tiny, double per_rank) {
    const int64_t from = rank_of(a, tiny), to = rank_of(b, tiny);
    return (double)((uint64_t)SEC_MAX(from, to) - (uint64_t)SEC_MIN(from, to)) * per_rank;
}

double sec_distance_bound(const sec_distance *d, double a, double b) {
    const secant_dtype first = sec_part_of(d->dtype[0]), second = sec_part_of(d->dtype[1]);
    const double size = SEC_MIN(fabs(a), fabs(b));
    const bool rounds = first != second && sec_is_float(first) && sec_is_float(second);
    if (!coarser(d) || !isfinite(b)) return 0;
    return d->tolerance.atol + d->tolerance.rtol * fabs(b) +
           (rounds ? fmax(sec_ulp(size, first), sec_ulp(size, second)) / 2 : 0);
}

/* Takes one pair of parts, and returns whether they match. */
static bool add_pair(sec_distance *d, long double a, long double b, double *error) {
    const secant_dtype dtype = coarser(d);
    const bool is_finite = isfinite(a) && isfinite(b);
    *error = isnan(a) && isnan(b) && d->tolerance.nan_equal ? 0
             : is_finite                                    ? (double)fabsl(a - b)
                                                            : sec_error((double)a, (double)b);
    if (is_finite && a != b) *error = fmax(*error, DBL_TRUE_MIN); /* long doubles reach further than doubles */
    double ulps = *error;
    if (is_finite) d->errors += (a - b) * (a - b), d->squares += b * b, d->product += (a - b) * b;
    if (isfinite((double)a) && isfinite((double)b) && dtype)
        ulps = ulps_between((double)a, (double)b, sec_dtype(dtype)->tiny, 0x1p-52 / sec_dtype(dtype)->eps);
    d->max_abs = fmax(d->max_abs, *error);
    d->max_ulps = fmax(d->max_ulps, ulps);
    return sec_within(*error, sec_distance_bound(d, (double)a, (double)b)) ||
           (dtype && d->tolerance.ulps > 0 && sec_within(ulps, d->tolerance.ulps));
}

static bool is_worse(const sec_distance *d, double error, int64_t mismatches) {
    return mismatches ? !d->mismatches || error > d->worst : !d->mismatches && error > d->worst;
}

static bool is_worst(sec_distance *d, double error, int64_t mismatches) {
    const bool is = is_worse(d, error, mismatches);
    if (is) d->worst = error;
    d->mismatches += mismatches;
    return is;
}

static int64_t add_exactly(sec_distance *d, const void *a, const void *b, int64_t first, int64_t end) {
    const int parts = sec_parts(d->dtype[0]);
    int64_t worst = -1;
    for (int64_t i = first; i < end; i++) {
        double error, largest = 0;
        bool matches = true, is_finite = true;
        for (int64_t at = i * parts; at < (i + 1) * parts; at++) {
            const long double x = sec_exact_value(a, sec_part_of(d->dtype[0]), at),
                              y = sec_exact_value(b, sec_part_of(d->dtype[1]), at);
            matches &= add_pair(d, x, y, &error);
            is_finite &= isfinite(x) && isfinite(y);
            largest = fmax(largest, error);
        }
        d->nonfinite += !matches && !is_finite;
        if (is_worst(d, largest, !matches)) worst = i;
    }
    return worst;
}

typedef struct {
    double rtol, atol, ulps, tiny, per_rank;
    double half_eps[2], tinies[2]; /* of each type, where a rounding is allowed */
} rules;

typedef struct {
    double errors, squares, product, mismatches, max_abs, max_ulps, worst, size;
} totals;

static inline double half_ulp(double size, double tiny, double half_eps) {
    const int64_t exponent = bits_of(SEC_MAX(size, tiny)) & 0x7ff0000000000000;
    memcpy(&size, &exponent, sizeof size);
    return size * half_eps;
}

/* The same rule as add_pair, for finite doubles. `judged` gets the error of each mismatch, and 0 for the rest. */
SEC_CLONED static totals add_quickly(const rules *given, const double *a, const double *b, int64_t count,
                                     double *judged) {
    const rules r = *given;
    double errors = 0, squares = 0, product = 0, mismatches = 0, max_abs = 0, max_ulps = 0, worst = 0, size = 0;
#pragma omp simd reduction(+ : errors, squares, product, mismatches) reduction(max : max_abs, max_ulps, worst, size)
    for (int64_t i = 0; i < count; i++) {
        const double gap = a[i] - b[i], error = fabs(gap), ulps = ulps_between(a[i], b[i], r.tiny, r.per_rank);
        const double least = SEC_MIN(fabs(a[i]), fabs(b[i]));
        const double first = half_ulp(least, r.tinies[0], r.half_eps[0]),
                     second = half_ulp(least, r.tinies[1], r.half_eps[1]);
        const bool matches = (error <= r.atol + r.rtol * fabs(b[i]) + SEC_MAX(first, second)) | (ulps <= r.ulps);
        errors += gap * gap;
        squares += b[i] * b[i];
        product += gap * b[i];
        mismatches += matches ? 0 : 1;
        judged[i] = matches ? 0 : error;
        max_abs = SEC_MAX(max_abs, error);
        max_ulps = SEC_MAX(max_ulps, ulps);
        worst = SEC_MAX(worst, judged[i]);
        size = SEC_MAX(size, fabs(b[i]));
    }
    return (totals){errors, squares, product, mismatches, max_abs, max_ulps, worst, size};
}

static inline int32_t float_rank(float x) {
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits < 0 ? INT32_MIN - bits : bits;
}

/* The usual block: two f32 tensors, judged by rtol and atol alone. */
SEC_CLONED static totals add_floats(const rules *given, const float *a, const float *b, int64_t count) {
    const double atol = given->atol, rtol = given->rtol;
    double errors = 0, squares = 0, product = 0, mismatches = 0, max_abs = 0, worst = 0;
    uint32_t ulps = 0;
#pragma omp simd simdlen(16) reduction(+ : errors, squares, product, mismatches) reduction(max : max_abs, worst, ulps)
    for (int64_t i = 0; i < count; i++) {
        const double expected = b[i], gap = a[i] - expected, error = fabs(gap),
                     misses = error <= atol + rtol * fabs(expected) ? 0 : 1;
        const int32_t from = float_rank(a[i]), to = float_rank(b[i]);
        const uint32_t steps = (uint32_t)SEC_MAX(from, to) - (uint32_t)SEC_MIN(from, to);
        errors += gap * gap;
        squares += expected * expected;
        product += gap * expected;
        max_abs = SEC_MAX(max_abs, error);
        mismatches += misses;
        worst = SEC_MAX(worst, misses * error);
        ulps = SEC_MAX(ulps, steps);
    }
    return (totals){errors, squares, product, mismatches, max_abs, ulps, worst, 0};
}

static rules rules_of(const sec_distance *d) {
    const secant_dtype dtype = coarser(d);
    const bool rounds = d->dtype[0] != d->dtype[1] && sec_is_float(d->dtype[0]) && sec_is_float(d->dtype[1]);
    rules r = {.ulps = -1};
    if (dtype)
        r = (rules){d->tolerance.rtol, d->tolerance.atol, d->tolerance.ulps ? d->tolerance.ulps : -1,
                    sec_dtype(dtype)->tiny, .per_rank = 0x1p-52 / sec_dtype(dtype)->eps};
    for (int k = 0; rounds && k < 2; k++)
        r.half_eps[k] = sec_dtype(d->dtype[k])->eps / 2, r.tinies[k] = sec_dtype(d->dtype[k])->tiny;
    return r;
}

/* Whether doubles held the block's values and their squares. */
static bool is_trusted(const sec_distance *d, const totals *t) {
    const bool has_integers = !sec_is_float(d->dtype[0]) || !sec_is_float(d->dtype[1]);
    return isfinite(t->errors + t->squares) && !(t->size > 0 && t->size < 1e-130) &&
           !(t->max_abs > 0 && t->max_abs < 1e-150) && !(has_integers && t->size + t->max_abs >= 0x1p53);
}

static int64_t add_block(sec_distance *d, const rules *r, const void *a, const void *b, int64_t first, int64_t count) {
    double x[BLOCK], y[BLOCK], judged[BLOCK];
    if (sec_parts(d->dtype[0]) > 1 || d->dtype[0] == SEC_WIDE || d->dtype[1] == SEC_WIDE)
        return add_exactly(d, a, b, first, first + count);
    const bool are_floats = d->dtype[0] == SECANT_F32 && d->dtype[1] == SECANT_F32 && r->ulps < 0;
    totals t = are_floats ? add_floats(r, (const float *)a + first, (const float *)b + first, count) : (totals){0};
    const bool may_be_worst = !are_floats || !isfinite(t.errors + t.squares) ||
                              is_worse(d, t.mismatches ? t.worst : t.max_abs, (int64_t)t.mismatches);
    if (may_be_worst) {
        sec_to_double(x, (const char *)a + first * sec_dtype(d->dtype[0])->size, d->dtype[0], count);
        sec_to_double(y, (const char *)b + first * sec_dtype(d->dtype[1])->size, d->dtype[1], count);
        t = add_quickly(r, x, y, count, judged);
        if (!is_trusted(d, &t)) return add_exactly(d, a, b, first, first + count);
    }
    d->errors += t.errors;
    d->squares += t.squares;
    d->product += t.product;
    d->max_abs = fmax(d->max_abs, t.max_abs);
    d->max_ulps = fmax(d->max_ulps, coarser(d) ? t.max_ulps : t.max_abs);
    if (!is_worst(d, t.mismatches ? t.worst : t.max_abs, (int64_t)t.mismatches) || !may_be_worst) return -1;
    int64_t i = 0;
    while (i + 1 < count && (t.mismatches ? judged[i] : fabs(x[i] - y[i])) != d->worst) i++;
    return first + i;
}

int64_t sec_distance_add(sec_distance *d, const void *a, const void *b, int64_t count) {
    const rules r = rules_of(d);
    int64_t worst = -1;
    for (int64_t first = 0; first < count; first += BLOCK) {
        const int64_t at = add_block(d, &r, a, b, first, SEC_MIN(BLOCK, count - first));
        if (at >= 0) worst = at;
    }
    return worst;
}

double sec_distance_relative(const sec_distance *d) { return d->errors ? (double)sqrtl(d->errors / d->squares) : 0; }
