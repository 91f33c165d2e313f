/* Turns a wrong result into a finding: its pattern, and what the signature and a few more calls add to that. */
#ifndef SEC_VERIFY_DIAGNOSE_EXPLAIN_H
#define SEC_VERIFY_DIAGNOSE_EXPLAIN_H

#include "verify/diagnose/wrong_result.h"

/* Diagnoses a wrong result, and makes that the case's finding unless an earlier wrong result had a better diagnosis.
 * Returns SEC_FOUND. */
int sec_explain(sec_case_run *run, const sec_wrong_result *wrong);

#endif
