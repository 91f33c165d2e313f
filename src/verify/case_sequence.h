/* Runs the cases of a check in turn. Each is judged by the contract that the kernel has made, so a failure on values
 * that its signature does not promise is a mere warning. */
#ifndef SEC_VERIFY_CASE_SEQUENCE_H
#define SEC_VERIFY_CASE_SEQUENCE_H

#include "verify/case/constraints.h"
#include "verify/pace.h"

typedef struct {
    const sec_subject *subject;
    const sec_constraints *constraints;
    const sec_runner *runner;
    sec_case *cases; /* the sweep */
    int64_t count;
    bool are_results_given; /* they were computed elsewhere, so no variation of the one case can be run */

    sec_pace *pace;   /* NULL if there is no time limit */
    int64_t left_out; /* for want of time */
    bool lacks_essential_case;

    bool has_warned[SEC_VALUE_KINDS];
    char warnings[SEC_WARNINGS_SIZE];
} sec_case_sequence;

/* Runs a case, and returns whether its result counts. */
bool sec_run_in_sequence(sec_case_sequence *sequence, const sec_case *test_case, double fraction_done,
                         sec_case_result *result);

#endif
