/* Tests that each output keeps to the range that its signature gives it, as in "p[n]>=0<=1" or "top[n]<v". */
#ifndef SEC_VERIFY_CHECKS_OUTPUT_RANGE_H
#define SEC_VERIFY_CHECKS_OUTPUT_RANGE_H

#include "verify/exec/case_run.h"

int sec_check_output_ranges(sec_case_run *run);

#endif
