#include "verify/rerun.h"

static sec_verdict rerun(sec_rerunner *rerunner, const sec_case *test_case) {
    const sec_signature *signature = rerunner->signature;
    if (!sec_case_is_valid(signature, test_case) || sec_case_elements(signature, test_case) > SEC_HUGE_CASE)
        return SEC_SKIP;

    rerunner->runner->run(rerunner->runner->context, test_case, &rerunner->latest);
    return rerunner->latest.verdict;
}

bool sec_rerun_passes(sec_rerunner *rerunner, const sec_case *test_case) {
    return rerun(rerunner, test_case) == SEC_PASS;
}

bool sec_rerun_varies(sec_rerunner *rerunner, sec_case test_case) {
    test_case.purpose = SEC_REPEAT_CASE;
    if (rerun(rerunner, &test_case) != SEC_FINDING) return false;
    return rerunner->latest.finding.diagnosis == SEC_NONDETERMINISTIC;
}

/* The pattern of wrong values changes with the shape, so for those it is enough that the same pass is wrong. */
bool sec_rerun_fails_alike(sec_rerunner *rerunner, const sec_case *test_case) {
    if (rerun(rerunner, test_case) != SEC_FINDING) return false;

    const sec_finding *original = &rerunner->original;
    const sec_finding *finding = &rerunner->latest.finding;
    if (original->is_wrong_value) return finding->is_wrong_value && finding->is_gradient == original->is_gradient;
    return finding->diagnosis == original->diagnosis;
}
