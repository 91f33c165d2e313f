#include "verify/diagnose/explain.h"

#include "core/text.h"
#include "ops/op.h"
#include "verify/compare/pattern.h"
#include "verify/diagnose/dimension_factor.h"
#include "verify/diagnose/formula.h"
#include "verify/diagnose/ignored_upstream.h"
#include "verify/diagnose/other_attribute.h"
#include "verify/diagnose/recurrence.h"
#include "verify/diagnose/repeated_indices.h"
#include "verify/diagnose/small_error.h"

#include <inttypes.h>

/* An axis of extent 4*h is taken as four gates, and one of extent h gets the name h. */
static sec_comparison comparison_of(const sec_case_run *run, const sec_wrong_result *wrong, sec_recurrence recurrence) {
    const sec_signature *signature = &run->subject->signature;
    const sec_operand *operand = wrong->operand;
    sec_comparison comparison = {
        .shape = &operand->shape,
        .got = wrong->got,
        .expected = wrong->expected,
        .bound = wrong->bound,
        .precision = operand->precision,
        .has_unnamed_gates = !sec_op_traits_of(run->subject->kernel.op).is_recurrent,
    };

    for (int axis = 0; axis < operand->spec->rank; axis++) {
        int64_t blocks;
        const int dim = sec_extent_dim(&operand->spec->extent[axis], &blocks);
        if (dim < 0) continue;
        comparison.gates[axis] = blocks;
        if (blocks != 1) continue;

        comparison.axis_name[axis] = signature->dim[dim].name;
        comparison.is_time[axis] = recurrence == SEC_RECURRENT && dim == sec_time_dim(signature);
    }
    return comparison;
}

static void append_wrong_count(const sec_operand *operand, const sec_element_counts *counts, sec_finding *finding) {
    if (counts->wrong == 0 && counts->known < operand->count && finding->diagnosis != SEC_SCALE)
        SEC_APPEND(finding->what, ", though none of the %" PRId64 " elements that could be examined shows it alone",
                   counts->known);
    else if (counts->wrong == 0)
        SEC_APPEND(finding->what, " as a whole, by less than shows in any one element");
    else if (counts->known < operand->count)
        SEC_APPEND(finding->what, " in %" PRId64 " of the %" PRId64 " elements examined", counts->wrong, counts->known);
    else
        SEC_APPEND(finding->what, " in %" PRId64 " of %" PRId64 " elements", counts->wrong, counts->known);
}

/* Looks for the causes that only a gradient can have, if its pattern leaves room for doubt. */
static void study_gradient(sec_probe *probe, const sec_comparison *comparison, sec_finding *finding) {
    if (finding->confidence < SEC_CERTAIN) sec_find_ignored_upstream(probe, finding);
    if (finding->confidence < SEC_CERTAIN || finding->diagnosis == SEC_TAIL)
        sec_find_repeated_indices(probe->run, probe->wrong->operand, comparison, finding);
}

/* Tests the guesses that take further calls, of the kernel or of its op's mistakes. */
static void study_causes(sec_probe *probe, const sec_comparison *comparison, const sec_pattern_summary *pattern,
                         sec_finding *finding) {
    const bool is_zero = pattern->factor.fits && pattern->factor.value == 0;
    const bool is_all_zero = is_zero && finding->diagnosis == SEC_ZERO && pattern->counts.right == 0;
    if (!is_all_zero && sec_find_formula(probe, finding)) return;
    if (!is_all_zero && sec_find_other_attribute(probe->run, probe->wrong, finding)) return;

    if (probe->wrong->operand->role == SEC_DIN && !is_zero) study_gradient(probe, comparison, finding);

    /* A factor over the whole tensor is no noise. One for each row may be, as from a variance that cancels. */
    const bool has_common_factor = pattern->factor.fits && finding->diagnosis == SEC_SCALE;
    if (pattern->is_slight && finding->confidence < SEC_CERTAIN && !has_common_factor)
        sec_study_small_error(probe, comparison, finding);
}

static void describe_nonfinite(const sec_subject *subject, sec_finding *finding) {
    if (!isfinite(finding->expected))
        SEC_PRINT(finding->why, "the expected value is not finite there");
    else if (sec_subject_has_reference(subject))
        SEC_PRINT(finding->why, "the reference is finite there");
    else
        SEC_PRINT(finding->why, "the expected value is finite there");
}

/* `recurrence` is what the case's earlier diagnoses have learned. */
static sec_finding diagnose(sec_probe *probe, sec_recurrence recurrence) {
    const sec_case_run *run = probe->run;
    const sec_operand *operand = probe->wrong->operand;
    sec_finding finding;
    sec_found_in(&finding, operand, SEC_UNKNOWN, "is wrong");
    finding.recurrence = recurrence == SEC_RECURRENCE_UNTESTED ? sec_test_recurrence(probe) : recurrence;

    const sec_comparison comparison = comparison_of(run, probe->wrong, finding.recurrence);
    const sec_pattern_summary pattern = sec_find_pattern(&comparison, &finding);
    append_wrong_count(operand, &pattern.counts, &finding);

    const sec_wrong_result *wrong = probe->wrong;
    sec_heat_draw(&finding.heat, operand->shape.rank, operand->shape.shape, wrong->got, wrong->expected, wrong->bound);
    if (finding.diagnosis == SEC_NONFINITE) {
        describe_nonfinite(run->subject, &finding);
        return finding;
    }

    finding.is_wrong_value = true;
    if (finding.is_integer) return finding;
    finding.relative_error = sec_relative_error(&comparison);

    if (pattern.factor.fits && (finding.diagnosis == SEC_SCALE || finding.diagnosis == SEC_UNKNOWN))
        sec_relate_factor_to_dims(&run->subject->signature, run->test_case->dim, &pattern.factor, &finding);
    if (run->test_case->explains) study_causes(probe, &comparison, &pattern, &finding);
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
    sec_probe probe = {.run = run, .wrong = wrong, .calls = earlier.probe_calls};
    const sec_finding finding = diagnose(&probe, earlier.recurrence);
    sec_probe_close(&probe);

    const bool are_comparable = earlier.is_wrong_value && finding.is_wrong_value;
    const bool keeps_earlier = are_comparable && !sec_finding_outranks(&finding, &earlier);
    *run->finding = keeps_earlier ? earlier : finding;
    run->finding->probe_calls = probe.calls;
    run->finding->recurrence = finding.recurrence;

    if (run->test_case->saves && !keeps_earlier) SEC_TRY(keep_for_saving(run, wrong));
    return SEC_FOUND;
}
