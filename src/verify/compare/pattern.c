#include "verify/compare/pattern.h"

#include "verify/compare/rearrangement.h"
#include "verify/compare/region.h"

#include <float.h>

enum {
    LEAST_ELEMENTS_FOR_FACTOR = 3,
    LEAST_ELEMENTS_FOR_PRECISION = 8,
    BF16_BITS = 10, /* a result with fewer right bits than this looks like bf16 */
    F16_BITS = 14,
    LEAST_F32_BITS = 20,
    MOST_F32_BITS = 27
};

/* The largest relative error of a tensor that fewer bits can explain: that of bf16, or some roundings of its own. */
static const double BF16_ERROR = 0x1p-7;
static const double LOST_ROUNDINGS = 48;

static const double LEAST_BOUND = 1e-300;

static sec_element_counts count_elements(const sec_comparison *comparison) {
    const int64_t count = secant_count(comparison->shape);
    sec_element_counts counts = {0};
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_known(comparison, i)) continue;
        counts.known++;
        counts.wrong += sec_is_wrong(comparison, i);
        counts.informative += sec_is_informative(comparison, i);
    }

    counts.right = counts.informative - counts.wrong;
    return counts;
}

/* Returns the position of the known element whose error is largest against its bound. */
static int64_t worst_element(const sec_comparison *comparison) {
    const int64_t count = secant_count(comparison->shape);
    int64_t worst = 0;
    double worst_ratio = -1;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_known(comparison, i)) continue;
        const double error = sec_error(comparison->got[i], comparison->expected[i]);
        const double ratio = error / fmax(comparison->bound[i], LEAST_BOUND);
        if (ratio > worst_ratio) {
            worst_ratio = ratio;
            worst = i;
        }
    }
    return worst;
}

/* Returns whether a factor is sharply known, and a whole number of percent away from 1. */
static bool is_whole_percentage(const sec_factor *factor) {
    const double percent = factor->value * 100;
    const bool is_sharp = factor->uncertainty < 1e-3;
    const bool is_whole = fabs(percent - round(percent)) <= 100 * factor->uncertainty;
    return is_sharp && is_whole && fabs(factor->value - 1) > 0.009;
}

/* Returns how many significant digits show where a factor differs from 1. */
static int digits_of_factor(double factor) {
    const double needed = 3 - log10(fabs(factor - 1));
    return (int)fmin(17, fmax(6, needed));
}

static bool find_factor(const sec_comparison *comparison, sec_factor_scope scope, sec_pattern_summary *summary,
                        sec_finding *finding) {
    const sec_factor factor = sec_fit_factor(comparison, scope);
    if (!factor.fits) return false;
    summary->factor = factor;

    const bool is_partial = scope == SEC_WRONG_ELEMENTS;
    const char *subject = is_partial ? "where it is wrong, it" : "it";
    const int64_t elements = is_partial ? summary->counts.wrong : summary->counts.informative;
    sec_confidence confidence = is_partial ? SEC_LIKELY : SEC_CERTAIN;
    if (elements < LEAST_ELEMENTS_FOR_FACTOR) confidence = SEC_POSSIBLE;

    if (factor.value == 0) {
        sec_finding_why(finding, SEC_ZERO, confidence, "%s is exactly zero", subject);
        return true;
    }
    if (factor.value == -1) {
        sec_finding_why(finding, SEC_SIGN, confidence, "%s has the opposite sign", subject);
        return true;
    }

    /* Any one number is a multiple of any other, so a few elements support only a round factor. */
    if (elements < LEAST_ELEMENTS_FOR_FACTOR && !is_whole_percentage(&factor)) return false;
    sec_finding_why(finding, SEC_SCALE, confidence, "%s is %.*g times what it should be", subject,
                    digits_of_factor(factor.value), factor.value);
    return true;
}

double sec_relative_error(const sec_comparison *comparison) {
    const int64_t count = secant_count(comparison->shape);
    double squared_error = 0;
    double squared_size = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_known(comparison, i)) continue;
        squared_error += pow(comparison->got[i] - comparison->expected[i], 2);
        squared_size += pow(comparison->expected[i], 2);
    }
    return sqrt(squared_error / squared_size);
}

static const char *likely_cause_of_lost_bits(sec_precision precision, double right_bits) {
    const bool is_f64 = precision.eps < FLT_EPSILON;
    if (precision.kind == SEC_LOW_PRECISION) return "sums kept in 16 bits, or a slightly different formula";
    if (right_bits < BF16_BITS) return "bf16";
    if (right_bits < F16_BITS) return "TF32 or f16";
    if (is_f64 && right_bits > LEAST_F32_BITS && right_bits < MOST_F32_BITS) return "f32";
    return "an approximation or cancellation";
}

/* Looks for small errors in many elements, as from arithmetic with fewer bits. */
static bool find_lost_precision(const sec_comparison *comparison, const sec_element_counts *counts,
                                sec_finding *finding) {
    const int64_t count = secant_count(comparison->shape);
    int64_t grossly_wrong = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_known(comparison, i)) continue;
        const double got = comparison->got[i];
        const double expected = comparison->expected[i];
        if (sec_is_wrong(comparison, i) && !sec_agree(got, expected, fabs(expected) / 4)) grossly_wrong++;
    }

    const double relative_error = sec_relative_error(comparison);
    const bool is_small = relative_error < fmax(BF16_ERROR, LOST_ROUNDINGS * comparison->precision.eps);
    const bool is_widespread = 5 * counts->wrong >= counts->informative;
    const bool is_mostly_slight = 3 * grossly_wrong <= counts->wrong;
    if (!is_small || !is_widespread || !is_mostly_slight) return false;

    const double right_bits = -log2(relative_error);
    const sec_confidence confidence = counts->informative >= LEAST_ELEMENTS_FOR_PRECISION ? SEC_LIKELY : SEC_POSSIBLE;
    sec_finding_why(finding, SEC_PRECISION, confidence, "it is right to about %.0f bits, as from %s", right_bits,
                    likely_cause_of_lost_bits(comparison->precision, right_bits));
    return true;
}

/* The patterns that are least likely to fit by chance come first. */
static void try_patterns(const sec_comparison *comparison, sec_pattern_summary *summary, sec_finding *finding) {
    if (find_factor(comparison, SEC_ALL_ELEMENTS, summary, finding)) return;
    if (sec_find_transposition(comparison, finding)) return;
    if (sec_find_shift(comparison, finding)) return;
    if (sec_find_wrong_gates(comparison, &summary->counts, finding)) return;
    if (sec_find_wrong_time_steps(comparison, &summary->counts, finding)) return;
    if (sec_find_wrong_tail(comparison, &summary->counts, finding)) return;
    if (find_factor(comparison, SEC_WRONG_ELEMENTS, summary, finding)) return;
    find_lost_precision(comparison, &summary->counts, finding);
}

sec_pattern_summary sec_find_pattern(const sec_comparison *comparison, sec_finding *finding) {
    sec_pattern_summary summary = {.counts = count_elements(comparison)};
    sec_finding_forget_diagnosis(finding);
    if (summary.counts.known == 0) return summary;

    const int64_t worst = worst_element(comparison);
    sec_finding_at(finding, comparison->shape, worst);
    sec_finding_values(finding, comparison->got[worst], comparison->expected[worst], comparison->bound[worst]);

    if (!isfinite(finding->got) || !isfinite(finding->expected))
        finding->diagnosis = SEC_NONFINITE;
    else if (summary.counts.wrong > 0)
        try_patterns(comparison, &summary, finding);
    return summary;
}
