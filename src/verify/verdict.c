#include "verify/verdict.h"

#include "core/text.h"
#include "verify/checks/thresholds.h"
#include "verify/compare/precision.h"

#include <gsl/gsl_statistics_double.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The cases that were run. */
typedef struct {
    const sec_subject *subject;
    const sec_case *cases;
    const sec_case_result *results;
    int64_t count;
    double *resolutions; /* working memory for a median, with room for every case */
} sweep_record;

/* In this file a tensor of the signature stands for the result that is judged: its gradient if it is an input. */
static bool is_input(const sec_subject *subject, int tensor) {
    return tensor < subject->signature.inputs;
}

static int tensor_count(const sec_subject *subject) {
    return subject->signature.inputs + subject->signature.outputs;
}

static const sec_sharpness *sharpness_of(const sec_subject *subject, const sec_case_result *result, int tensor) {
    return is_input(subject, tensor) ? &result->din[tensor] : &result->out[tensor - subject->signature.inputs];
}

/* Returns whether a pass vouches for a result. With no reference, nothing can be said of the outputs. */
static bool must_be_judged(const sec_subject *subject, int tensor) {
    if (is_input(subject, tensor)) return sec_subject_differentiates(subject, tensor);
    return sec_subject_has_reference(subject) && !subject->signature.tensor[tensor].saved;
}

static bool is_resolved(const sec_sharpness *sharpness) {
    return sharpness->resolution < SEC_LOW_RESOLUTION;
}

static bool is_unjudged(const sec_sharpness *sharpness) {
    return !is_resolved(sharpness) && !sharpness->is_rightly_zero && !sharpness->is_absent;
}

/* Without a built-in reference, a case in another layout is only compared with the same case when packed. */
static bool is_judged_on_its_own(const sec_subject *subject, const sec_case *test_case) {
    return test_case->layout == SEC_PACKED || sec_subject_has_built_in_reference(subject);
}

/* Returns whether a case passed, and could have resolved its results. */
static bool could_resolve(const sweep_record *record, int64_t c) {
    return record->results[c].verdict == SEC_PASS && is_judged_on_its_own(record->subject, &record->cases[c]);
}

/* One result over the ordinary cases, or over all cases if the user chose another kind of values. Stresses can fail a
 * kernel, but they rightly drown some results in rounding, so they never make it inconclusive. */
typedef struct {
    int64_t cases;
    int64_t unjudged;       /* cases that neither resolved it nor showed it to be rightly zero */
    int64_t resolved;       /* cases with a resolution */
    double median;          /* of those resolutions; 0 if there are none */
    double best_unresolved; /* the best resolution among the other cases */
} resolution_summary;

static resolution_summary summarise(const sweep_record *record, int tensor) {
    resolution_summary summary = {.best_unresolved = INFINITY};
    for (int64_t c = 0; c < record->count; c++) {
        if (!could_resolve(record, c) || record->cases[c].values != record->cases[0].values) continue;
        const sec_sharpness *sharpness = sharpness_of(record->subject, &record->results[c], tensor);

        summary.cases++;
        if (is_unjudged(sharpness)) summary.unjudged++;
        if (is_resolved(sharpness))
            record->resolutions[summary.resolved++] = sharpness->resolution;
        else
            summary.best_unresolved = fmin(summary.best_unresolved, sharpness->resolution);
    }

    if (summary.resolved) summary.median = gsl_stats_median(record->resolutions, 1, (size_t)summary.resolved);
    return summary;
}

static bool is_too_often_unjudged(const resolution_summary *summary) {
    if (summary->cases == 0) return true;
    if (summary->unjudged > 0 && summary->resolved == 0) return true;
    return (double)summary->unjudged > SEC_MOST_UNJUDGED_CASES * (double)summary->cases;
}

/* Returns why cases left a result unjudged, and notes in the kernel's result if a reference would help. */
static const char *cause_of_unjudged(const sec_subject *subject, int tensor, sec_kernel_result *result) {
    if (!is_input(subject, tensor) || sec_subject_has_built_in_reference(subject))
        return "the reference is not finite, or rounding drowns it";

    const bool has_16_bits = sec_storage_precision(subject->kernel.dtype).kind == SEC_LOW_PRECISION;
    result->needs_reference = has_16_bits && !sec_subject_has_user_reference(subject);
    if (result->needs_reference) return "16 bits are too few for finite differences";
    return "at these inputs forward is too noisy or not smooth, or the gradient is NaN";
}

static void explain_unjudged_result(const sweep_record *record, int tensor, const resolution_summary *summary,
                                    sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    const sec_case *first_case = &record->cases[0];
    const char *kind = sec_value_names[first_case->values];
    sec_finding *finding = &result->finding;
    result->resolution = summary->best_unresolved;
    finding->tensor = tensor;
    SEC_PRINT(finding->what, "%s%s ", is_input(subject, tensor) ? "the gradient of " : "",
              sec_subject_tensor_name(subject, tensor));

    if (summary->cases > 0)
        SEC_APPEND(finding->what, "could be half wrong and not show, in %" PRId64 " of %" PRId64 " %s cases: %s",
                   summary->unjudged, summary->cases, kind, cause_of_unjudged(subject, tensor, result));
    else if (!is_judged_on_its_own(subject, first_case))
        SEC_APPEND(finding->what, "is the same in the layout %s as when packed; check the packed layout to judge it",
                   sec_layout_names[first_case->layout]);
    else
        SEC_APPEND(finding->what, "was not judged, since the kernel declined every %s case", kind);
}

/* Adds one result's resolution to the kernel's. Returns whether it is sharp enough, and otherwise says why not. */
static bool is_sharp_enough(const sweep_record *record, int tensor, sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    const resolution_summary summary = summarise(record, tensor);
    if (is_too_often_unjudged(&summary)) {
        explain_unjudged_result(record, tensor, &summary, result);
        return false;
    }

    result->resolution = fmax(result->resolution, summary.median);
    if (sec_subject_has_reference(subject) || summary.median <= SEC_LOW_RESOLUTION_WITHOUT_REFERENCE) return true;

    result->needs_reference = true;
    SEC_PRINT(result->finding.what,
              "the gradient of %s could be %.0f%% off and not show: finite differences are too coarse here",
              sec_subject_tensor_name(subject, tensor), 100 * summary.median);
    return false;
}

static sec_verdict nothing_was_shown(sec_kernel_result *result, const char *reason) {
    result->resolution = INFINITY;
    result->needs_reference = true;
    SEC_PRINT(result->finding.what, "%s", reason);
    return SEC_INCONCLUSIVE;
}

/* No case failed. Decides whether that is a pass. */
static sec_verdict pass_or_inconclusive(const sweep_record *record, sec_kernel_result *result) {
    const sec_subject *subject = record->subject;
    bool has_judged = false;
    for (int tensor = 0; tensor < tensor_count(subject); tensor++) {
        if (!must_be_judged(subject, tensor)) continue;
        if (!is_sharp_enough(record, tensor, result)) return SEC_INCONCLUSIVE;
        has_judged = true;
    }
    if (!has_judged)
        return nothing_was_shown(result, "it keeps the contract, but with no gradient and no reference its values "
                                         "cannot be judged");

    /* A kernel that does nothing at all has a gradient that is rightly zero on every case of a sweep. */
    const bool every_gradient_is_zero = result->resolution == 0;
    if (every_gradient_is_zero && !sec_subject_has_reference(subject) && !sec_subject_has_all_inputs(subject))
        return nothing_was_shown(result, "no output moves with any input, and finite differences show nothing");
    return SEC_PASS;
}

static bool leaves_any_result_unjudged(const sec_subject *subject, const sec_case_result *result) {
    for (int tensor = 0; tensor < tensor_count(subject); tensor++)
        if (must_be_judged(subject, tensor) && is_unjudged(sharpness_of(subject, result, tensor))) return true;
    return false;
}

static void add_up_cases(const sweep_record *record, sec_kernel_result *total) {
    for (int64_t c = 0; c < record->count; c++) {
        const sec_case_result *result = &record->results[c];
        if (result->verdict == SEC_SKIP)
            total->unsupported++;
        else
            total->cases++;
        if (could_resolve(record, c) && leaves_any_result_unjudged(record->subject, result)) total->unjudged++;

        total->forwards += result->forwards;
        total->backwards += result->backwards;
        total->bound_fraction = fmax(total->bound_fraction, result->bound_fraction);
    }
}

void sec_reach_verdict(const sec_subject *subject, const sec_case *cases, const sec_case_result *results, int64_t count,
                       sec_kernel_result *kernel_result) {
    sweep_record record = {.subject = subject, .cases = cases, .results = results, .count = count};
    *kernel_result =
        (sec_kernel_result){.finding.tensor = SEC_NO_TENSOR, .failed = cases[count - 1], .smallest = cases[count - 1]};
    add_up_cases(&record, kernel_result);

    /* A failure or an error stands as it is, and so does a skip of every case. */
    const sec_case_result *last = &results[count - 1];
    if (last->verdict >= SEC_FINDING || kernel_result->cases == 0) {
        const int tensor = last->finding.tensor;
        kernel_result->verdict = last->verdict;
        kernel_result->finding = last->finding;
        kernel_result->resolution =
            tensor == SEC_NO_TENSOR ? INFINITY : sharpness_of(subject, last, tensor)->resolution;
        return;
    }

    record.resolutions = malloc((size_t)count * sizeof *record.resolutions);
    if (!record.resolutions) {
        kernel_result->verdict = SEC_ERROR;
        SEC_PRINT(kernel_result->finding.what, "out of memory");
        return;
    }
    kernel_result->verdict = pass_or_inconclusive(&record, kernel_result);
    free(record.resolutions);
}

static void append_pass_headline(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size) {
    sec_append(text, size, "resolution %.0e in %" PRId64 " case%s", result->resolution, result->cases,
               result->cases == 1 ? "" : "s");
    if (result->unjudged) sec_append(text, size, ", %" PRId64 " not judged", result->unjudged);
    if (result->unsupported) sec_append(text, size, ", %" PRId64 " more unsupported", result->unsupported);
    if (!sec_subject_has_reference(subject)) sec_append(text, size, "; gradient only, as there is no reference");
}

static void append_failure_headline(const sec_subject *subject, const sec_kernel_result *result, char *text,
                                    size_t size) {
    const sec_case *smallest = &result->smallest;
    sec_case_shape(&subject->signature, smallest, " ", text, size);
    if (smallest->values != SEC_ORDINARY) sec_append(text, size, ", %s values", sec_value_names[smallest->values]);
    if (sec_case_same_shape(smallest, &result->failed)) return;

    sec_append(text, size, "   (shrunk from ");
    sec_case_shape(&subject->signature, &result->failed, " ", text, size);
    sec_append(text, size, ")");
}

void sec_kernel_result_headline(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size) {
    if (result->verdict == SEC_PASS) {
        append_pass_headline(subject, result, text, size);
    } else if (result->verdict == SEC_FINDING) {
        append_failure_headline(subject, result, text, size);
    } else {
        sec_append(text, size, "%s", result->finding.what);
        if (result->needs_reference) sec_append(text, size, ", so give the kernel an .op or a .reference");
    }
}
