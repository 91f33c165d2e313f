#include "verify/case_sequence.h"

#include "core/text.h"

/* An op or a reference that takes an empty sequence says what the kernel should make of one. */
static bool is_defined_anyway(const sec_case_sequence *sequence, sec_case test_case) {
    const sec_subject *subject = sequence->subject;
    if (test_case.values != SEC_EMPTY || !sec_subject_has_reference(subject)) return false;
    if (sec_subject_has_built_in_reference(subject)) return true;

    sec_case_result of_reference;
    test_case.purpose = SEC_TRY_REFERENCE;
    test_case.excused = (sec_excuses){0};
    sequence->runner->run(sequence->runner->context, &test_case, &of_reference);
    return of_reference.verdict == SEC_PASS;
}

static void warn(sec_case_sequence *sequence, const sec_case *test_case, const sec_finding *finding) {
    const sec_subject *subject = sequence->subject;
    char shape[256] = "";
    sec_case_shape(&subject->signature, test_case, " ", shape, sizeof shape);

    sequence->has_warned[test_case->values] = true;
    if (*sequence->warnings) SEC_APPEND(sequence->warnings, "\n");
    if (test_case->values == SEC_MASKED)
        SEC_APPEND(sequence->warnings,
                   "with -Inf in %s at %s, %s; if logits can be masked, mend that and declare :logits",
                   sec_subject_tensor_name(subject, 0), shape, finding->what);
    else
        SEC_APPEND(sequence->warnings, "with a length of 0 at %s, %s; declare >=0 if that can occur, and otherwise >=1",
                   shape, finding->what);
}

bool sec_run_in_sequence(sec_case_sequence *sequence, const sec_case *test_case, double fraction_done,
                         sec_case_result *result) {
    const sec_runner *runner = sequence->runner;
    if (test_case->is_advisory && sequence->has_warned[test_case->values]) return false;

    if (sequence->pace && !sec_pace_allows(sequence->pace, test_case)) {
        sequence->left_out++;
        if (test_case->worth == SEC_ESSENTIAL_CASE) sequence->lacks_essential_case = true;
        return false;
    }

    if (runner->announce) runner->announce(runner->context, test_case, fraction_done);
    runner->run(runner->context, test_case, result);
    if (test_case->needs_independent_rows && result->verdict == SEC_SKIP) return false;
    if (!test_case->is_advisory || result->verdict < SEC_FINDING) return true;
    if (is_defined_anyway(sequence, *test_case)) return true;

    warn(sequence, test_case, &result->finding);
    return false;
}
