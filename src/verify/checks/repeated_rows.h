/* Calls the kernel on many copies of a small case's rows, and holds the results to those of the small case. It takes
 * no memory beside the kernel's own tensors. */
#ifndef SEC_VERIFY_CHECKS_REPEATED_ROWS_H
#define SEC_VERIFY_CHECKS_REPEATED_ROWS_H

#include "verify/exec/case_run.h"
#include "verify/exec/row_copies.h"

/* `small` has the kernel's results. Beyond its first period along `dim` its upstream gradients are zero, and if the
 * pattern has blank rows, so are its inputs wherever they may be. A finding's index is that in the large call. */
int sec_check_repeated_rows(sec_case_run *small, int dim, const sec_row_pattern *pattern);

#endif
