#include "verify/api_result.h"

#include "core/text.h"
#include "verify/headline.h"

#include <inttypes.h>

static void fill_finding(const sec_subject *subject, const sec_finding *finding, secant_result *result) {
    result->rank = finding->rank;
    memcpy(result->index, finding->index, sizeof result->index);
    result->position = finding->tensor;
    result->is_gradient = finding->is_gradient;
    if (finding->tensor != SEC_NO_TENSOR)
        SEC_PRINT(result->tensor, "%s", sec_subject_tensor_name(subject, finding->tensor));

    SEC_PRINT(result->heat_map, "%s", finding->heat.cells);
    SEC_PRINT(result->tensor_shape, "%s", finding->heat.shape);
    result->largest_error = finding->heat.largest_error;

    SEC_PRINT(result->diagnosis, "%s", sec_diagnosis_name(finding->diagnosis));
    SEC_PRINT(result->summary, "%s", finding->what);
    sec_finding_details(finding, result->details, sizeof result->details);
}

static void fill_case(const sec_signature *signature, const sec_case *test_case, secant_result *result) {
    sec_case_shape(signature, test_case, ",", result->shape, sizeof result->shape);
    sec_case_attributes(signature, test_case, result->attributes, sizeof result->attributes);
    SEC_PRINT(result->values, "%s", sec_value_names[test_case->values]);
    SEC_PRINT(result->layout, "%s", sec_layout_names[test_case->layout]);
    result->seed = test_case->seed;
    result->thorough = test_case->checks_jacobian;
}

/* Appends the finding and the options that replay it to the message, which has the headline. */
static void append_report(secant_result *result) {
    char report[sizeof result->message];
    SEC_PRINT(report, "\n%s\n%s\n", result->summary, result->details);
    SEC_APPEND(report, "replay with .shape = \"%s\", .attributes = \"%s\"", result->shape, result->attributes);
    SEC_APPEND(report, ", .values = \"%s\", .layout = \"%s\", .seed = %" PRIu64, result->values, result->layout,
               result->seed);
    if (result->thorough) SEC_APPEND(report, ", .thorough = 1");
    if (*result->further) SEC_APPEND(report, "\n%s", result->further);
    SEC_APPEND(result->message, "%s", report);
}

static int32_t reason_for(const sec_kernel_result *found) {
    if (found->verdict == SEC_SKIP) return SECANT_REASON_UNSUPPORTED;
    if (found->verdict != SEC_INCONCLUSIVE) return SECANT_REASON_NONE;

    if (found->shortfall == SEC_TOO_OFTEN_DECLINED) return SECANT_REASON_UNSUPPORTED;
    if (found->shortfall == SEC_TOO_SLOW) return SECANT_REASON_TOO_SLOW;
    return found->needs_reference ? SECANT_REASON_NEEDS_REFERENCE : SECANT_REASON_UNRESOLVED;
}

static void fill_counts(const sec_subject *subject, const sec_kernel_result *found, secant_result *result) {
    result->cases = found->cases;
    result->unsupported = found->unsupported;
    result->left_out = found->left_out;

    sec_describe_declined_cases(subject, found, result->declined, sizeof result->declined);
    if (found->covered.elements > 0)
        sec_describe_coverage(&subject->signature, &found->covered, result->covered, sizeof result->covered);
}

void sec_fill_public_result(const sec_subject *subject, const sec_kernel_result *found, secant_result *result) {
    static const int32_t public_verdicts[] = {
        [SEC_SKIP] = SECANT_INCONCLUSIVE, [SEC_PASS] = SECANT_PASS,   [SEC_INCONCLUSIVE] = SECANT_INCONCLUSIVE,
        [SEC_FINDING] = SECANT_FAIL,      [SEC_ERROR] = SECANT_ERROR,
    };
    *result = (secant_result){
        .verdict = public_verdicts[found->verdict],
        .reason = reason_for(found),
        .resolution = found->resolution,
        .worst_resolution = found->worst_resolution,
        .bound_fraction = found->bound_fraction,
        .position = SEC_NO_TENSOR,
    };
    fill_counts(subject, found, result);
    SEC_PRINT(result->warnings, "%s", found->warnings);

    char headline[sizeof result->message] = "";
    sec_kernel_result_headline(subject, found, headline, sizeof headline);
    SEC_PRINT(result->message, "%s", headline);
    if (found->verdict != SEC_FINDING) {
        SEC_PRINT(result->summary, "%s", found->verdict == SEC_PASS ? headline : found->finding.what);
        return;
    }

    fill_finding(subject, &found->finding, result);
    fill_case(&subject->signature, &found->smallest, result);
    SEC_PRINT(result->headline, "%s", headline);
    sec_describe_further_faults(subject, found, result->further, sizeof result->further);
    append_report(result);
}

void sec_fill_public_fault(const sec_subject *subject, const sec_further_fault *fault, secant_result *result) {
    *result = (secant_result){.verdict = SECANT_FAIL, .resolution = INFINITY, .worst_resolution = INFINITY};
    fill_finding(subject, &fault->finding, result);
    fill_case(&subject->signature, &fault->smallest, result);

    sec_case_shape(&subject->signature, &fault->smallest, " ", result->headline, sizeof result->headline);
    sec_case_shape(&subject->signature, &fault->smallest, " ", result->message, sizeof result->message);
    append_report(result);
}
