/* Recognises a gradient that is scattered into a table by overwriting, where it should be added. */
#ifndef SEC_VERIFY_DIAGNOSE_REPEATED_INDICES_H
#define SEC_VERIFY_DIAGNOSE_REPEATED_INDICES_H

#include "verify/compare/comparison.h"
#include "verify/exec/case_run.h"

/* Changes the diagnosis if the wrong rows of a table's gradient are all named more than once by an input of indices. */
void sec_find_repeated_indices(const sec_case_run *run, const sec_operand *din, const sec_comparison *comparison,
                               sec_finding *finding);

#endif
