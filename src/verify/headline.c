#include "verify/headline.h"

#include "core/text.h"

#include <inttypes.h>

/* The worst resolution is shown if it is this many times the median one. */
static const double MUCH_COARSER = 10;

static void append_pass_headline(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size) {
    const bool has_only_integers = result->resolution == 0;
    if (has_only_integers)
        sec_append(text, size, "integers match");
    else
        sec_append(text, size, "resolution %.0e", result->resolution);
    if (result->worst_resolution > MUCH_COARSER * result->resolution)
        sec_append(text, size, " (at worst %.0e)", result->worst_resolution);
    sec_append(text, size, " in %" PRId64 " case%s", result->cases, result->cases == 1 ? "" : "s");

    if (result->unjudged) sec_append(text, size, ", %" PRId64 " not judged", result->unjudged);
    if (result->unsupported) sec_append(text, size, ", %" PRId64 " more unsupported", result->unsupported);
    if (result->left_out) sec_append(text, size, ", %" PRId64 " more left out for time", result->left_out);
    if (!sec_subject_has_reference(subject)) sec_append(text, size, "; gradient only, as there is no reference");
    if (*result->finding.what) sec_append(text, size, "; %s", result->finding.what);
}

static void append_case(const sec_subject *subject, const sec_case *test_case, char *text, size_t size) {
    sec_case_shape(&subject->signature, test_case, " ", text, size);
    for (int a = 0; a < subject->signature.attributes; a++) {
        const sec_attribute *attribute = &subject->signature.attribute[a];
        if (test_case->attribute[a] != attribute->choice[0])
            sec_append(text, size, ", %s=%g", attribute->name, test_case->attribute[a]);
    }
    if (test_case->values != SEC_ORDINARY) sec_append(text, size, ", %s values", sec_value_names[test_case->values]);
}

static void append_failure_headline(const sec_subject *subject, const sec_kernel_result *result, char *text,
                                    size_t size) {
    const sec_case *smallest = &result->smallest;
    append_case(subject, smallest, text, size);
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

    if (sec_is_declared(&result->declared))
        sec_append(text, size, "%sat the declared precision %s", *text ? "; " : "", result->declared.name);
}

void sec_describe_further_faults(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size) {
    for (int f = 0; f < result->further_count; f++) {
        const sec_finding *finding = &result->further[f].finding;
        sec_append(text, size, "%salso at ", *text ? "\n" : "");
        append_case(subject, &result->further[f].smallest, text, size);
        sec_append(text, size, ": %s [%s%s%s]", finding->what, sec_diagnosis_name(finding->diagnosis),
                   *finding->why ? ": " : "", finding->why);
    }
}

static void append_declined(const sec_subject *subject, const sec_declined_cases *declined, char *text, size_t size) {
    if (declined->count == 0) return;

    sec_append(text, size, "%sunsupported in %" PRId64 " case%s, first at ", *text ? "\n" : "", declined->count,
               declined->count == 1 ? "" : "s");
    if (subject->signature.dims == 0) sec_append(text, size, "the given shape");
    append_case(subject, &declined->first, text, size);
    if (declined->first.layout != SEC_PACKED)
        sec_append(text, size, ", layout %s", sec_layout_names[declined->first.layout]);
    sec_append(text, size, ": %s", declined->reason);
}

void sec_describe_declined_cases(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size) {
    append_declined(subject, &result->declined_packed, text, size);
    if (result->cases > 0 || !*text) append_declined(subject, &result->declined_layouts, text, size);
}

void sec_describe_coverage(const sec_signature *signature, const sec_coverage *covered, char *text, size_t size) {
    for (int d = 0; d < signature->dims; d++)
        sec_append(text, size, "%s up to %" PRId64 ", ", signature->dim[d].name, covered->dim[d]);
    sec_append(text, size, "%sa tensor of %" PRId64 " elements", signature->dims ? "and " : "", covered->elements);
}
