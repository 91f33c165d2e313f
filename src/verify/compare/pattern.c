#include "verify/compare/pattern.h"

#include "core/text.h"
#include "verify/compare/rearrangement.h"
#include "verify/compare/region.h"
#include "verify/compare/slice_factors.h"

enum { LEAST_ELEMENTS_FOR_FACTOR = 3, NO_ELEMENT = -1 };

/* The largest relative error of a tensor that fewer bits can explain: that of bf16, or some roundings of its own. */
static const double BF16_ERROR = 0x1p-7;
static const double LOST_ROUNDINGS = 48;

/* An error is widespread if this fraction of the informative elements is wrong. */
static const double WIDESPREAD = 0.05;

static const double LEAST_BOUND = 1e-300;

/* A region is wrong and the rest right only if their mean errors, in bounds, differ by this ratio. Otherwise one error
 * is everywhere, and crosses the bounds here and there by chance. */
static const double LEAST_CONTRAST = 4;

/* Returns the position of the known element whose error is largest against its bound; or NO_ELEMENT, if none
 * has an error. */
static int64_t worst_element(const sec_comparison *comparison) {
    const int64_t count = secant_count(comparison->shape);
    int64_t worst = NO_ELEMENT;
    double worst_ratio = 0;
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
static int digits_of_factor(const sec_factor *factor) {
    const bool is_rough = factor->uncertainty > 1e-3 * fabs(factor->value);
    const double needed = 3 - log10(fabs(factor->value - 1));
    return (int)fmin(17, is_rough ? fmax(3, needed - 1) : fmax(6, needed));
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
                    digits_of_factor(&factor), factor.value);
    return true;
}

/* The L2 norm of the error over that of the expected values, with each element in one unit or in that of its bound. */
static double relative_norm(const sec_comparison *comparison, bool is_in_bounds) {
    const int64_t count = secant_count(comparison->shape);
    double largest = LEAST_BOUND; /* keeps the squares from overflowing */
    for (int64_t i = 0; i < count; i++)
        if (sec_is_known(comparison, i)) largest = fmax(largest, fabs(comparison->expected[i]));

    double squared_error = 0;
    double squared_size = 0;
    for (int64_t i = 0; i < count; i++) {
        const double unit = is_in_bounds ? comparison->bound[i] : largest;
        if (!sec_is_known(comparison, i) || unit == 0) continue;
        squared_error += pow((comparison->got[i] - comparison->expected[i]) / unit, 2);
        squared_size += pow(comparison->expected[i] / unit, 2);
    }
    return squared_error == 0 ? 0 : sqrt(squared_error / squared_size);
}

double sec_relative_error(const sec_comparison *comparison) {
    const double plain = relative_norm(comparison, false);
    const bool is_implausible = plain < comparison->precision.eps;
    return is_implausible ? fmax(plain, relative_norm(comparison, true)) : plain;
}

/* Returns whether the wrong elements stand out from the right ones. */
static bool has_contrast(const sec_comparison *comparison, const sec_element_counts *counts) {
    const int64_t count = secant_count(comparison->shape);
    double of_wrong = 0;
    double of_right = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_informative(comparison, i)) continue;
        const double error = sec_error(comparison->got[i], comparison->expected[i]);
        const double in_bounds = error / fmax(comparison->bound[i], LEAST_BOUND);
        if (sec_is_wrong(comparison, i))
            of_wrong += in_bounds / (double)counts->wrong;
        else
            of_right += in_bounds / (double)counts->right;
    }
    return counts->wrong > 0 && of_wrong >= LEAST_CONTRAST * of_right;
}

static bool is_slight(const sec_comparison *comparison, const sec_element_counts *counts) {
    const int64_t count = secant_count(comparison->shape);
    int64_t grossly_wrong = 0;
    for (int64_t i = 0; i < count; i++) {
        const double expected = comparison->expected[i];
        if (sec_is_wrong(comparison, i) && !sec_agree(comparison->got[i], expected, fabs(expected) / 4))
            grossly_wrong++;
    }

    const double relative_error = sec_relative_error(comparison);
    const bool is_small =
        relative_error > 0 && relative_error < fmax(BF16_ERROR, LOST_ROUNDINGS * comparison->precision.eps);
    const bool is_widespread =
        (double)counts->wrong >= WIDESPREAD * (double)counts->informative || !has_contrast(comparison, counts);
    const bool is_mostly_slight = 2 * grossly_wrong <= counts->wrong;
    return is_small && is_widespread && is_mostly_slight;
}

static bool find_region(const sec_comparison *comparison, const sec_element_counts *counts, sec_finding *finding) {
    if (!has_contrast(comparison, counts)) return false;
    return sec_find_wrong_gates(comparison, counts, finding) ||
           sec_find_wrong_time_steps(comparison, counts, finding) || sec_find_wrong_tail(comparison, counts, finding);
}

static bool find_rearrangement(const sec_comparison *comparison, sec_finding *finding) {
    return sec_find_transposition(comparison, finding) || sec_find_shift(comparison, finding);
}

/* Looks for a factor that does not reach every element, or does not show in every one. */
static void find_partial_factor(const sec_comparison *comparison, sec_pattern_summary *summary, sec_finding *finding) {
    const bool has_factor = summary->counts.wrong > 0 && find_factor(comparison, SEC_WRONG_ELEMENTS, summary, finding);
    if (has_factor && finding->diagnosis != SEC_SCALE) return;

    const sec_slice_factors factors = sec_fit_slice_factors(comparison);
    if (!factors.fits) return;
    summary->factor = factors.slicing.axis == SEC_WHOLE_TENSOR ? factors.factor : (sec_factor){0};
    sec_report_slice_factors(comparison, &factors, finding);
}

/* The patterns that are least likely to fit by chance come first. */
static void try_patterns(const sec_comparison *comparison, sec_pattern_summary *summary, sec_finding *finding) {
    if (summary->counts.wrong > 0) {
        if (find_factor(comparison, SEC_ALL_ELEMENTS, summary, finding)) return;
        if (find_rearrangement(comparison, finding)) return;
        if (find_region(comparison, &summary->counts, finding)) return;
    }
    find_partial_factor(comparison, summary, finding);
}

/* Returns whether every known integer is either a constant, or its expected value plus that constant. */
static bool is_constant(const sec_comparison *comparison, bool adds_expected, double constant) {
    const int64_t count = secant_count(comparison->shape);
    for (int64_t i = 0; i < count; i++) {
        const double predicted = constant + (adds_expected ? comparison->expected[i] : 0);
        if (sec_is_known(comparison, i) && comparison->got[i] != predicted) return false;
    }
    return true;
}

/* Integers, such as indices, have no factors and no lost bits. The finding points at one that is wrong. */
static void try_integer_patterns(const sec_comparison *comparison, const sec_element_counts *counts,
                                 sec_finding *finding) {
    const double offset = finding->got - finding->expected;
    const bool has_evidence = counts->wrong >= LEAST_ELEMENTS_FOR_FACTOR;
    if (has_evidence && is_constant(comparison, false, 0)) {
        sec_finding_why(finding, SEC_ZERO, SEC_CERTAIN, "it is exactly zero");
    } else if (has_evidence && is_constant(comparison, true, offset)) {
        SEC_PRINT(finding->why, "every value is too %s by %.0f", offset > 0 ? "large" : "small", fabs(offset));
    } else if (!find_rearrangement(comparison, finding) && !sec_find_wrong_tail(comparison, counts, finding)) {
        SEC_PRINT(finding->why, "integers must match exactly");
    }
}

static int64_t first_wrong_element(const sec_comparison *comparison) {
    const int64_t count = secant_count(comparison->shape);
    for (int64_t i = 0; i < count; i++)
        if (sec_is_wrong(comparison, i)) return i;
    return NO_ELEMENT;
}

sec_pattern_summary sec_find_pattern(const sec_comparison *comparison, sec_finding *finding) {
    sec_pattern_summary summary = {.counts = sec_count_elements(comparison)};
    sec_finding_forget_diagnosis(finding);
    finding->is_integer = !sec_is_float(comparison->shape->dtype);

    const int64_t shown = finding->is_integer ? first_wrong_element(comparison) : worst_element(comparison);
    if (shown == NO_ELEMENT) return summary;

    /* If no known element is wrong while others are unknown, the fault may well lie among those. */
    if (summary.counts.wrong > 0 || summary.counts.known == secant_count(comparison->shape)) {
        sec_finding_at(finding, comparison->shape, shown);
        sec_finding_values(finding, comparison->got[shown], comparison->expected[shown], comparison->bound[shown]);
    }

    if (!isfinite(comparison->got[shown]) || !isfinite(comparison->expected[shown])) {
        finding->diagnosis = SEC_NONFINITE;
    } else if (finding->is_integer) {
        try_integer_patterns(comparison, &summary.counts, finding);
    } else {
        summary.is_slight = is_slight(comparison, &summary.counts);
        try_patterns(comparison, &summary, finding);
    }
    return summary;
}
