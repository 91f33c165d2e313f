#include "run/diff/hypotheses.h"

#include "core/compare.h"
#include "core/simd.h"

#include <string.h>

enum {
    BLOCK_SIZE = 1024,
    MIN_SCALED_ELEMENTS = 3 /* fewer nonzero elements than this may share a factor by chance */
};

/* The relative precision that is assumed at best, since the tests below are themselves computed in double. */
static const double MIN_EPS = 0x1p-50;

/* In units of eps: how far an element may be from the factor times its reference, and how far the factor must be from
 * 1 to be more than rounding noise. */
static const double SCALED_ELEMENT_TOLERANCE = 2;
static const double MIN_FACTOR_DEVIATION = 8;

/* A fitted factor below this is the rounding noise around zero. */
static const double NEGLIGIBLE_FACTOR = 1e-12;

/* In units of eps: how far the factors that were fitted to parts of a tensor may be from each other. */
static const double SAME_FACTOR_TOLERANCE = 0.25;

/* The types that a tensor may have been rounded to, the widest first. */
static const secant_dtype NARROW_DTYPES[SEC_NARROW_DTYPES] = {SECANT_F32, SECANT_F16, SECANT_BF16};

sec_precision sec_diff_precision(const sec_distance *distance) {
    sec_precision precision =
        sec_coarser_precision(sec_storage_precision(distance->a_dtype), sec_storage_precision(distance->b_dtype));
    precision.eps = fmax(precision.eps, MIN_EPS);
    return precision;
}

/* Returns the factor that takes B closest to A in the least-squares sense. B must not be all zero. */
static double fit_factor(const sec_distance *distance) {
    const double factor = (double)(1 + distance->sum_error_times_b / distance->sum_b_squared);
    const bool a_may_be_zero = distance->sum_error_squared == distance->sum_b_squared;
    return a_may_be_zero && fabs(factor) < NEGLIGIBLE_FACTOR ? 0 : factor;
}

sec_hypotheses sec_hypotheses_for(const sec_distance *distance) {
    sec_hypotheses initial = {
        .a_dtype = distance->a_dtype,
        .b_dtype = distance->b_dtype,
        .eps = sec_diff_precision(distance).eps,
        .is_scaled = true,
        .factor = fit_factor(distance),
    };
    for (int k = 0; k < SEC_COUNT(NARROW_DTYPES); k++) {
        initial.a_is_rounded_b[k] = true;
        initial.b_is_rounded_a[k] = true;
    }
    return initial;
}

/* Whether a = factor * b within a tolerance. Adds the number of nonzero elements of `b` to `nonzero_count`. */
SEC_CLONED static bool is_multiple(const double *a, const double *b, int64_t count, double factor, double rtol,
                                   double atol, int64_t *nonzero_count) {
    int64_t mismatches = 0;
    int64_t nonzeros = 0;
#pragma omp simd reduction(+ : mismatches, nonzeros)
    for (int64_t i = 0; i < count; i++) {
        const double expected = factor * b[i];
        mismatches += !sec_agree(a[i], expected, rtol * fabs(expected) + atol);
        nonzeros += b[i] != 0;
    }

    *nonzero_count += nonzeros;
    return mismatches == 0;
}

/* Does the same for floats. */
SEC_CLONED static bool is_multiple_in_floats(const float *a, const float *b, int64_t count, double factor, double rtol,
                                             double atol, int64_t *nonzero_count) {
    double worst_excess = 0;
    int32_t nonzeros = 0;
#pragma omp simd simdlen(16) reduction(max : worst_excess) reduction(+ : nonzeros)
    for (int64_t i = 0; i < count; i++) {
        const double expected = factor * b[i];
        const double excess = fabs(a[i] - expected) - rtol * fabs(expected);
        worst_excess = SEC_MAX(worst_excess, excess);
        nonzeros += b[i] != 0;
    }

    *nonzero_count += nonzeros;
    return worst_excess <= atol;
}

/* Whether a block equals `original` rounded to a dtype. Nearly always, a few elements refute that. */
static bool is_rounding_of(const double *block, const double *original, secant_dtype dtype, int64_t count) {
    enum { AT_ONCE = 32 };

    for (int64_t first = 0; first < count; first += AT_ONCE) {
        const int64_t length = SEC_MIN(AT_ONCE, count - first);
        double rounded[AT_ONCE];
        memcpy(rounded, original + first, (size_t)length * sizeof *rounded);
        sec_round(rounded, dtype, length);

        for (int64_t i = 0; i < length; i++)
            if (!sec_agree(rounded[i], block[first + i], 0)) return false;
    }
    return true;
}

static bool may_be_rounded(const sec_hypotheses *tested) {
    for (int k = 0; k < SEC_NARROW_DTYPES; k++)
        if (tested->a_is_rounded_b[k] || tested->b_is_rounded_a[k]) return true;
    return false;
}

static void test_block(sec_hypotheses *tested, const void *a, const void *b, int64_t count) {
    /* Either tensor may have lost a subnormal's worth to underflow. */
    const double atol = sec_ulp(0, tested->a_dtype) + sec_ulp(0, tested->b_dtype) * fabs(tested->factor);
    const double rtol = SCALED_ELEMENT_TOLERANCE * tested->eps;
    if (tested->a_dtype == SECANT_F32 && tested->b_dtype == SECANT_F32 && !may_be_rounded(tested)) {
        tested->is_scaled = is_multiple_in_floats(a, b, count, tested->factor, rtol, atol, &tested->nonzero_count);
        return;
    }

    double a_block[BLOCK_SIZE];
    double b_block[BLOCK_SIZE];
    sec_to_double(a_block, a, tested->a_dtype, count);
    sec_to_double(b_block, b, tested->b_dtype, count);
    if (tested->is_scaled)
        tested->is_scaled = is_multiple(a_block, b_block, count, tested->factor, rtol, atol, &tested->nonzero_count);

    for (int k = 0; k < SEC_NARROW_DTYPES; k++) {
        if (tested->a_is_rounded_b[k])
            tested->a_is_rounded_b[k] = is_rounding_of(a_block, b_block, NARROW_DTYPES[k], count);
        if (tested->b_is_rounded_a[k])
            tested->b_is_rounded_a[k] = is_rounding_of(b_block, a_block, NARROW_DTYPES[k], count);
    }
}

static bool is_any_left(const sec_hypotheses *tested) {
    return tested->is_scaled || may_be_rounded(tested);
}

bool sec_test_hypotheses(sec_hypotheses *tested, const void *a, const void *b, int64_t count) {
    const int a_element_size = sec_dtype(tested->a_dtype)->size;
    const int b_element_size = sec_dtype(tested->b_dtype)->size;

    for (int64_t start = 0; start < count && is_any_left(tested); start += BLOCK_SIZE) {
        const char *a_block = (const char *)a + start * a_element_size;
        const char *b_block = (const char *)b + start * b_element_size;
        test_block(tested, a_block, b_block, SEC_MIN(BLOCK_SIZE, count - start));
    }
    return is_any_left(tested);
}

static bool has_factor(const sec_hypotheses *tested, double factor) {
    return tested->is_scaled && sec_agree(tested->factor, factor, SAME_FACTOR_TOLERANCE * tested->eps * fabs(factor));
}

void sec_merge_hypotheses(sec_hypotheses *total, const sec_hypotheses *part) {
    total->is_scaled = total->is_scaled && has_factor(part, total->factor);
    total->nonzero_count += part->nonzero_count;

    for (int k = 0; k < SEC_NARROW_DTYPES; k++) {
        total->a_is_rounded_b[k] &= part->a_is_rounded_b[k];
        total->b_is_rounded_a[k] &= part->b_is_rounded_a[k];
    }
}

static bool test_tile(void *context, const sec_tiles *tiles, const void *a, const void *b) {
    return sec_test_hypotheses(context, a, b, tiles->box.count);
}

static void diagnose_all_zero(const sec_file *file, sec_finding *finding) {
    sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "it is all zero in %s", file->path);
}

/* Returns the side that becomes equal to the other when it is rounded to NARROW_DTYPES[k], or NULL. */
static const sec_diff_side *unrounded_side(const sec_diff_pair *pair, const sec_hypotheses *tested, int k) {
    if (tested->a_is_rounded_b[k] && sec_is_float(tested->b_dtype)) return &pair->b;
    if (tested->b_is_rounded_a[k] && sec_is_float(tested->a_dtype)) return &pair->a;
    return NULL;
}

/* Diagnoses one tensor as the other, rounded, if the tests bear that out. Returns whether it did. */
static bool diagnose_rounding(const sec_diff_pair *pair, const sec_hypotheses *tested, sec_finding *finding) {
    for (int k = 0; k < SEC_COUNT(NARROW_DTYPES); k++) {
        const sec_diff_side *side = unrounded_side(pair, tested, k);
        if (!side) continue;

        sec_finding_why(finding, SEC_PRECISION, SEC_CERTAIN, "they are equal after rounding %s to %s", side->file->path,
                        sec_dtype(NARROW_DTYPES[k])->name);
        return true;
    }
    return false;
}

/* Diagnoses A as zero, as -B or as another multiple of B, if the tests bear that out. Returns whether it did. */
static bool diagnose_factor(const sec_diff_pair *pair, const sec_hypotheses *tested, sec_finding *finding) {
    if (!tested->is_scaled) return false;

    const double factor = tested->factor;
    if (factor == 0) {
        diagnose_all_zero(pair->a.file, finding);
        return true;
    }
    if (sec_agree(factor, -1, tested->eps)) {
        sec_finding_why(finding, SEC_SIGN, SEC_CERTAIN, "every value has the opposite sign");
        return true;
    }
    if (tested->nonzero_count >= MIN_SCALED_ELEMENTS && fabs(factor - 1) > MIN_FACTOR_DEVIATION * tested->eps) {
        sec_finding_why(finding, SEC_SCALE, SEC_CERTAIN,
                        "the first is %.7g times the second, and the second %.7g times the first", factor, 1 / factor);
        return true;
    }
    return false;
}

bool sec_diagnose_elementwise(const sec_diff_pair *pair, const sec_distance *distance, const sec_hypotheses *tested,
                              sec_finding *finding) {
    if (distance->sum_b_squared == 0) {
        diagnose_all_zero(pair->b.file, finding);
        return true;
    }
    if (diagnose_rounding(pair, tested, finding)) return true;

    sec_hypotheses anew = sec_hypotheses_for(distance);
    if (has_factor(tested, anew.factor))
        anew.nonzero_count = tested->nonzero_count;
    else if (sec_pair_for_each_tile(pair, test_tile, &anew, 0))
        return false;
    else if (diagnose_rounding(pair, &anew, finding))
        return true;

    return diagnose_factor(pair, &anew, finding);
}
