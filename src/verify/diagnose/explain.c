#include "verify/diagnose/explain.h"

#include "core/text.h"
#include "verify/compare/pattern.h"
#include "verify/diagnose/dimension_factor.h"
#include "verify/diagnose/ignored_upstream.h"
#include "verify/diagnose/repeated_indices.h"

#include <inttypes.h>

/* An axis of extent 4*h is taken as four gates, and one of extent h gets the name h. */
static sec_comparison comparison_of(const sec_case_run *run, const sec_wrong_result *wrong) {
    const sec_operand *operand = wrong->operand;
    sec_comparison comparison = {
        .shape = &operand->shape,
        .got = wrong->got,
        .expected = wrong->expected,
        .bound = wrong->bound,
        .precision = operand->precision,
    };

    for (int axis = 0; axis < operand->spec->rank; axis++) {
        int64_t blocks;
        const int dim = sec_extent_dim(&operand->spec->extent[axis], &blocks);
        if (dim < 0) continue;
        comparison.gates[axis] = blocks;
        if (blocks == 1) comparison.axis_name[axis] = run->subject->signature.dim[dim].name;
    }
    return comparison;
}

static void append_wrong_count(const sec_operand *operand, const sec_element_counts *counts, sec_finding *finding) {
    if (counts->wrong == 0)
        SEC_APPEND(finding->what, " as a whole, by less than shows in any one element");
    else if (counts->known < operand->count)
        SEC_APPEND(finding->what, " in %" PRId64 " of the %" PRId64 " elements examined", counts->wrong, counts->known);
    else
        SEC_APPEND(finding->what, " in %" PRId64 " of %" PRId64 " elements", counts->wrong, counts->known);
}

/* Looks for the causes that only a gradient can have, if its pattern leaves room for doubt. */
static void study_gradient(sec_case_run *run, const sec_wrong_result *wrong, const sec_comparison *comparison,
                           sec_finding *finding) {
    if (finding->confidence < SEC_CERTAIN && sec_case_run_has_kernel(run))
        sec_find_ignored_upstream(run, wrong->operand, wrong->got, wrong->arguments, finding);
    if (finding->confidence < SEC_CERTAIN || finding->diagnosis == SEC_TAIL)
        sec_find_repeated_indices(run, wrong->operand, comparison, finding);
}

static sec_finding diagnose(sec_case_run *run, const sec_wrong_result *wrong) {
    const sec_comparison comparison = comparison_of(run, wrong);
    sec_finding finding;
    sec_found_in(&finding, wrong->operand, SEC_UNKNOWN, "is wrong");
    const sec_pattern_summary pattern = sec_find_pattern(&comparison, &finding);
    append_wrong_count(wrong->operand, &pattern.counts, &finding);

    if (finding.diagnosis == SEC_NONFINITE) {
        SEC_PRINT(finding.why, "the reference is finite there");
        return finding;
    }
    finding.is_wrong_value = true;
    finding.relative_error = sec_relative_error(&comparison);

    if (pattern.factor.fits && (finding.diagnosis == SEC_SCALE || finding.diagnosis == SEC_UNKNOWN))
        sec_relate_factor_to_dims(&run->subject->signature, run->test_case->dim, &pattern.factor, &finding);

    const bool is_zero = pattern.factor.fits && pattern.factor.value == 0;
    if (wrong->operand->role == SEC_DIN && run->test_case->explains && !is_zero)
        study_gradient(run, wrong, &comparison, &finding);
    return finding;
}

/* Makes the case's values those of the wrong result, so that a saved file shows the fault. The upstream gradients that
 * showed it may differ from the case's own, and then the other gradients are computed anew. */
static int keep_for_saving(sec_case_run *run, const sec_wrong_result *wrong) {
    const sec_operand *operand = wrong->operand;
    const size_t bytes = (size_t)operand->count * sizeof(double);
    double *expected = SEC_NEW(&run->pool, double, operand->count);
    if (!expected) return SEC_FAILED;

    memcpy(expected, wrong->expected, bytes);
    sec_set_array(&run->expected, operand, expected);
    memmove(sec_array(&run->values, operand), wrong->got, bytes);

    SEC_EACH (upstream, run->dout) {
        const double *used = sec_array(wrong->arguments, upstream);
        double *values = sec_array(&run->values, upstream);
        for (int64_t i = 0; i < upstream->count; i++) values[i] = used ? used[i] : 0;
    }

    if (operand->role != SEC_DIN || !sec_case_run_has_kernel(run)) return 0;
    return sec_harness_run(&run->harness, &run->values, &run->values);
}

int sec_explain(sec_case_run *run, const sec_wrong_result *wrong) {
    /* The calls that a diagnosis makes may overwrite the case's finding. */
    const sec_finding earlier = *run->finding;
    const sec_finding finding = diagnose(run, wrong);

    const bool are_comparable = earlier.is_wrong_value && finding.is_wrong_value;
    if (are_comparable && !sec_finding_outranks(&finding, &earlier)) {
        *run->finding = earlier;
        return SEC_FOUND;
    }

    *run->finding = finding;
    if (run->test_case->saves) SEC_TRY(keep_for_saving(run, wrong));
    return SEC_FOUND;
}
