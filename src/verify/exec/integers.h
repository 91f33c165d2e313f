/* Generates the inputs that hold integers: masks, lengths, indices and plain numbers. */
#ifndef SEC_VERIFY_EXEC_INTEGERS_H
#define SEC_VERIFY_EXEC_INTEGERS_H

#include "verify/exec/case_run.h"

/* Draws from the case run's generator, which must have been seeded for this operand. */
void sec_generate_integers(const sec_case_run *run, const sec_operand *operand, sec_value_kind kind, double *values);

#endif
