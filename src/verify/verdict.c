#include "verify/verdict.h"

#include "core/text.h"
#include "verify/checks/thresholds.h"
#include "verify/resolution_summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* In this file a tensor of the signature stands for the result that is judged: its gradient if it is an input. */
static bool is_input(const sec_subject *subject, int tensor) {
    return tensor < subject->signature.inputs;
}

static int tensor_count(const sec_subject *subject) {
    return subject->signature.inputs + subject->signature.outputs;
}

/* Returns whether a pass vouches for a result. With no reference, nothing can be said of the outputs. */
static bool must_be_judged(const sec_subject *subject, int tensor) {
    if (is_input(subject, tensor)) return sec_subject_differentiates(subject, tensor);
    return sec_subject_has_reference(subject) && !subject->signature.tensor[tensor].saved;
}

static const char *const limit_texts[SEC_LIMITS] = {
    [SEC_LIMITED_BY_DTYPE] = "rounding drowns it",
    [SEC_LIMITED_BY_CONDITIONING] =
        "one rounding of the inputs moves it that far: the function is ill-conditioned, or they tie",
    [SEC_LIMITED_BY_ROUNDING] = "its formula rounds that much, in long sums or in values that cancel",
    [SEC_LIMITED_BY_OVERFLOW] = "it is at or beyond the largest number of its dtype",
    [SEC_LIMITED_BY_UNDERFLOW] = "it is so small that its dtype keeps few of its bits",
    [SEC_LIMITED_BY_REFERENCE] = "the reference gives NaN or Inf, at these inputs or within a rounding of them",
    [SEC_LIMITED_BY_NONFINITE] = "the kernel gives NaN or Inf there, perhaps rightly",
    [SEC_LIMITED_BY_TIES] = "elements of the input tie, and a tie may be broken in any way",
    [SEC_LIMITED_BY_STRANGE_INTEGER] =
        "is wrong unless a wide tie explains it: no way of breaking ties that was tried gives some of its values",
    [SEC_LIMITED_BY_LONG_INTEGER] = "it has integers beyond 2^53, which Secant cannot tell apart",
    [SEC_LIMITED_BY_KINKS] = "the inputs lie on a kink or a jump",
    [SEC_LIMITED_BY_NOISY_OUTPUT] = "the outputs are far noisier than their dtype",
    [SEC_LIMITED_BY_HIDDEN_SLOPE] = "the outputs move by little more than their own rounding",
};

/* Returns the precision of a tensor in the sweep's cases. */
static sec_precision precision_of(const sec_sweep_record *record, int tensor) {
    const sec_subject *subject = record->subject;
    const secant_dtype own_dtype = subject->signature.tensor[tensor].dtype;
    return sec_tensor_precision(subject->kernel.dtype, own_dtype ? own_dtype : subject->kernel.dtype,
                                sec_subject_precision(subject, &record->cases[0]));
}

/* Returns why cases left a result unjudged, and notes in the kernel's result if a reference would help. */
static const char *cause_of_unjudged(const sec_sweep_record *record, int tensor, sec_limit limit,
                                     sec_kernel_result *result) {
    const bool has_few_bits = precision_of(record, tensor).kind == SEC_LOW_PRECISION ||
                              sec_storage_precision(record->subject->kernel.dtype).kind == SEC_LOW_PRECISION;
    const bool is_about_inputs = limit == SEC_LIMITED_BY_TIES || limit == SEC_LIMITED_BY_NONFINITE;

    result->needs_reference = has_few_bits && !is_about_inputs && !sec_subject_has_reference(record->subject);
    return result->needs_reference ? "16 bits are too few for finite differences" : limit_texts[limit];
}

static void name_result(const sec_subject *subject, int tensor, sec_finding *finding) {
    SEC_PRINT(finding->what, "%s%s ", is_input(subject, tensor) ? "the gradient of " : "",
              sec_subject_tensor_name(subject, tensor));
}

static void explain_unjudged_result(const sec_sweep_record *record, int tensor, const sec_resolution_summary *summary,
                                    sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    const sec_case *first_case = &record->cases[0];
    const char *kind = sec_value_names[first_case->values];
    sec_finding *finding = &result->finding;
    result->resolution = summary->best_unresolved;
    finding->tensor = tensor;
    name_result(subject, tensor, finding);

    if (summary->limit == SEC_LIMITED_BY_STRANGE_INTEGER)
        SEC_APPEND(finding->what, "%s", limit_texts[summary->limit]);
    else if (summary->cases > 0)
        SEC_APPEND(finding->what, "could be half wrong and not show, in %" PRId64 " of %" PRId64 " %s cases: %s",
                   summary->unjudged, summary->cases, kind, cause_of_unjudged(record, tensor, summary->limit, result));
    else if (!sec_is_judged_on_its_own(subject, first_case))
        SEC_APPEND(finding->what, "is the same in the layout %s as when packed; check the packed layout to judge it",
                   sec_layout_names[first_case->layout]);
    else
        SEC_APPEND(finding->what, "was not judged, since every %s case was unsupported", kind);
}

/* Makes a result's resolution the kernel's, and says why if it is blunt. */
static void take_resolution(const sec_sweep_record *record, int tensor, const sec_resolution_summary *summary,
                            sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    result->resolution = summary->median;
    result->finding.what[0] = '\0';

    const bool is_blunt = sec_is_blunt(summary->median, precision_of(record, tensor).eps);
    const bool lacks_backward = is_input(subject, tensor) && sec_subject_has_user_reference(subject) &&
                                !sec_subject_has_built_in_reference(subject) && !subject->user_reference.backward;
    const bool is_by_dtype = summary->limit == SEC_LIMITED_BY_DTYPE;
    if (!is_blunt || (is_by_dtype && !lacks_backward)) return;

    const char *cause = is_by_dtype ? "the reference has no backward pass" : limit_texts[summary->limit];
    name_result(subject, tensor, &result->finding);
    SEC_APPEND(result->finding.what, "is resolved no better, since %s", cause);
}

/* Adds one result's resolution to the kernel's. Returns whether it is sharp enough, and otherwise says why not. */
static bool is_sharp_enough(const sec_sweep_record *record, int tensor, const sec_resolution_summary *summary,
                            sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    if (sec_is_too_often_unjudged(summary)) {
        explain_unjudged_result(record, tensor, summary, result);
        return false;
    }

    result->worst_resolution = fmax(result->worst_resolution, summary->worst);
    if (summary->median > result->resolution) take_resolution(record, tensor, summary, result);
    if (sec_subject_has_reference(subject) || summary->median <= SEC_LOW_RESOLUTION_WITHOUT_REFERENCE) return true;

    result->needs_reference = true;
    SEC_PRINT(result->finding.what,
              "the gradient of %s could be %.0f%% off and not show: finite differences are too coarse here",
              sec_subject_tensor_name(subject, tensor), 100 * summary->median);
    return false;
}

/* A sum that is taken term by term is correct, but its author may want to know what it costs. */
static void mention_avoidable_error(const sec_sweep_record *record, sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    double largest = 0;
    for (int tensor = 0; tensor < tensor_count(subject); tensor++) {
        const double error = sec_sharpness_in(subject, &record->results[0], tensor)->avoidable_error;
        if (error <= largest) continue;

        largest = error;
        name_result(subject, tensor, &result->finding);
        SEC_APPEND(result->finding.what,
                   "is off by %.0e, which passes only as the rounding of long sums taken term by term, or of values "
                   "that cancel",
                   error);
    }
}

/* Says so if elements of the user's inputs tie, and the kernel breaks such ties otherwise than the reference. */
static void mention_ties(const sec_sweep_record *record, sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    int64_t elements = 0;
    for (int tensor = 0; tensor < tensor_count(subject); tensor++)
        elements += sec_sharpness_in(subject, &record->results[0], tensor)->tied_elements;
    if (elements == 0 || !sec_subject_has_all_inputs(subject)) return;

    SEC_APPEND(result->finding.what, "%s%" PRId64 " elements lie at ties that it breaks otherwise than the reference",
               *result->finding.what ? "; " : "", elements);
}

/* Says so if a gradient's resolution comes from moving equal elements together. That happens only on the user's inputs,
 * which are the first case. */
static void mention_tied_sums(const sec_sweep_record *record, sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    bool is_summed_over_ties = false;
    for (int tensor = 0; tensor < tensor_count(subject); tensor++)
        if (sec_sharpness_in(subject, &record->results[0], tensor)->is_summed_over_ties) is_summed_over_ties = true;
    if (!is_summed_over_ties) return;

    SEC_APPEND(result->finding.what, "%sat ties, only the sum of the equal elements' gradients is checked",
               *result->finding.what ? "; " : "");
}

static sec_verdict nothing_was_shown(sec_kernel_result *result, const char *reason) {
    result->resolution = INFINITY;
    result->needs_reference = true;
    SEC_PRINT(result->finding.what, "%s", reason);
    return SEC_INCONCLUSIVE;
}

/* No case failed. Decides whether that is a pass. */
static sec_verdict pass_or_inconclusive(const sec_sweep_record *record, sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    bool has_judged = false;
    double error_at_zero = 0;
    for (int tensor = 0; tensor < tensor_count(subject); tensor++) {
        if (!must_be_judged(subject, tensor)) continue;
        const sec_resolution_summary summary = sec_summarise_resolutions(record, tensor);
        if (!is_sharp_enough(record, tensor, &summary, result)) return SEC_INCONCLUSIVE;

        has_judged = true;
        if (summary.resolved == 0)
            error_at_zero = fmax(error_at_zero, fmax(summary.error_at_zero, precision_of(record, tensor).eps));
    }
    if (!has_judged)
        return nothing_was_shown(result, "it keeps the contract, but with no gradient and no reference its values "
                                         "cannot be judged");

    mention_avoidable_error(record, result);
    mention_ties(record, result);
    mention_tied_sums(record, result);

    const bool floats_are_zero = result->resolution == 0 && error_at_zero > 0;
    if (!floats_are_zero) return SEC_PASS;

    /* A kernel that does nothing at all has a gradient that is rightly zero on every case of a sweep. */
    if (!sec_subject_has_reference(subject) && !sec_subject_has_all_inputs(subject))
        return nothing_was_shown(result, "no output moves with any input, and finite differences show nothing");

    result->resolution = error_at_zero;
    SEC_PRINT(result->finding.what, "all is zero to within rounding, so that is relative to the inputs");
    return SEC_PASS;
}

static bool leaves_any_result_unjudged(const sec_subject *subject, const sec_case_result *result) {
    for (int tensor = 0; tensor < tensor_count(subject); tensor++)
        if (must_be_judged(subject, tensor) && sec_is_unjudged(sec_sharpness_in(subject, result, tensor))) return true;
    return false;
}

static void add_to_coverage(const sec_signature *signature, const sec_case *test_case, sec_coverage *covered) {
    for (int d = 0; d < signature->dims; d++) covered->dim[d] = SEC_MAX(covered->dim[d], test_case->dim[d]);

    for (int k = 0; k < signature->inputs + signature->outputs; k++) {
        secant_tensor tensor;
        if (sec_spec_tensor(&signature->tensor[k], sec_case_sizes(test_case), SECANT_F64, &tensor)) continue;
        covered->elements = SEC_MAX(covered->elements, secant_count(&tensor));
    }
}

static void count_declined_case(const sec_case *test_case, const sec_case_result *result, sec_kernel_result *total) {
    sec_declined_cases *declined = test_case->layout == SEC_PACKED ? &total->declined_packed : &total->declined_layouts;
    if (declined->count == 0) {
        declined->first = *test_case;
        SEC_PRINT(declined->reason, "%s", result->finding.what);
    }

    declined->count++;
    total->unsupported++;
}

void sec_count_case(const sec_subject *subject, const sec_case *test_case, const sec_case_result *result,
                    sec_kernel_result *total) {
    if (result->verdict == SEC_SKIP)
        count_declined_case(test_case, result, total);
    else
        total->cases++;

    total->forwards += result->forwards;
    total->backwards += result->backwards;
    total->bound_fraction = fmax(total->bound_fraction, result->bound_fraction);
    if (result->verdict != SEC_PASS) return;

    add_to_coverage(&subject->signature, test_case, &total->covered);
    if (sec_is_judged_on_its_own(subject, test_case) && leaves_any_result_unjudged(subject, result)) total->unjudged++;
}

void sec_reach_verdict(const sec_subject *subject, const sec_case *cases, const sec_case_result *results, int64_t count,
                       sec_kernel_result *kernel_result) {
    sec_sweep_record record = {.subject = subject, .cases = cases, .results = results, .count = count};
    *kernel_result =
        (sec_kernel_result){.finding.tensor = SEC_NO_TENSOR, .failed = cases[count - 1], .smallest = cases[count - 1]};
    kernel_result->declared = *sec_subject_precision(subject, &cases[0]);
    SEC_PRINT(kernel_result->warnings, "%s", subject->signature.warnings);
    for (int64_t c = 0; c < count; c++) sec_count_case(subject, &cases[c], &results[c], kernel_result);

    /* A failure or an error stands as it is, and so does a skip of every case. */
    const sec_case_result *last = &results[count - 1];
    if (last->verdict >= SEC_FINDING || kernel_result->cases == 0) {
        const int tensor = last->finding.tensor;
        kernel_result->verdict = last->verdict;
        kernel_result->finding = last->finding;
        kernel_result->resolution =
            tensor == SEC_NO_TENSOR ? INFINITY : sec_sharpness_in(subject, last, tensor)->resolution;
        kernel_result->worst_resolution = kernel_result->resolution;
        return;
    }

    record.resolutions = malloc((size_t)count * sizeof *record.resolutions);
    if (!record.resolutions) {
        kernel_result->verdict = SEC_ERROR;
        SEC_PRINT(kernel_result->finding.what, "out of memory");
        return;
    }
    kernel_result->verdict = pass_or_inconclusive(&record, kernel_result);
    kernel_result->worst_resolution = fmax(kernel_result->worst_resolution, kernel_result->resolution);
    free(record.resolutions);
}
