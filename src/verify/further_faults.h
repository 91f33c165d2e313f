/* After a failure: goes on through the sweep with that fault excused, to find the others. Faults are distinct if they
 * are in the forward pass, in different gradients, or in different parts of the contract. */
#ifndef SEC_VERIFY_FURTHER_FAULTS_H
#define SEC_VERIFY_FURTHER_FAULTS_H

#include "verify/case_sequence.h"
#include "verify/verdict.h"

/* Finds the smallest shape and the best diagnosis for the failure in a result. */
void sec_study_failure(const sec_case_sequence *sequence, sec_kernel_result *result);

/* The result has the studied failure of the sweep's case at `first`. Afterwards it has the first fault on ordinary
 * values if there is one, and lists the rest. */
void sec_find_further_faults(sec_case_sequence *sequence, int64_t first, sec_kernel_result *result);

#endif
