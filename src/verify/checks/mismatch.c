#include "verify/checks/mismatch.h"

#include "verify/checks/thresholds.h"
#include "verify/compare/magnitude.h"

#include <inttypes.h>

sec_mismatch sec_find_mismatch(const sec_operand *operand, const sec_arrays *a, const sec_arrays *b, double bound) {
    const double *first_run = sec_array(a, operand);
    const double *second_run = sec_array(b, operand);
    sec_mismatch mismatch = {.operand = operand};
    if (memcmp(first_run, second_run, (size_t)operand->count * sizeof(double)) == 0) return mismatch;

    for (int64_t i = 0; i < operand->count; i++)
        if (!sec_same_value(first_run[i], second_run[i], bound)) sec_mismatch_add(&mismatch, i);
    return mismatch;
}

bool sec_have_same_results(const sec_case_run *run, const sec_arrays *a, const sec_arrays *b) {
    SEC_EACH (result, run->results)
        if (sec_find_mismatch(result, a, b, 0).count) return false;
    return true;
}

bool sec_may_vary(const sec_case_run *run, const sec_operand *operand) {
    return (run->subject->kernel.flags & SECANT_NONDETERMINISTIC) && sec_operand_is_float(operand);
}

double sec_variation_bound(const sec_case_run *run, const sec_operand *operand, const double *values) {
    if (!sec_may_vary(run, operand)) return 0;
    return pow(operand->precision.eps, SEC_VARIATION_EXPONENT) * sec_largest_magnitude(values, operand->count);
}

int sec_report_mismatch(sec_finding *finding, const sec_mismatch *mismatch, sec_diagnosis diagnosis,
                        const char *predicate, const char *why) {
    const sec_operand *operand = mismatch->operand;
    sec_found_in(finding, operand, diagnosis, "%s, in %" PRId64 " of %" PRId64 " elements", predicate, mismatch->count,
                 operand->count);
    sec_finding_at(finding, &operand->shape, mismatch->first);
    sec_finding_why(finding, diagnosis, SEC_NO_PATTERN, "%s", why);
    return SEC_FOUND;
}

void sec_report_mismatch_values(sec_finding *finding, const sec_mismatch *mismatch, const sec_arrays *got,
                                const sec_arrays *expected, double bound) {
    sec_finding_values(finding, sec_array(got, mismatch->operand)[mismatch->first],
                       sec_array(expected, mismatch->operand)[mismatch->first], bound);
}
