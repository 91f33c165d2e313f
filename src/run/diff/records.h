/* `diff` of two records of a model's run. Rounding piles up from module to module, so each tensor is held to the noise
 * that was recorded for it, and the first beyond that is the answer. */
#ifndef SEC_RUN_DIFF_RECORDS_H
#define SEC_RUN_DIFF_RECORDS_H

#include "core/result.h"
#include "run/diff/names.h"

int sec_diff_records(const sec_diff_selection *selection, sec_report *report);

#endif
