/* A cheap way to check a large case, if the kernel treats the rows along some dimension independently. A few rows get
 * every check. The large call then repeats them, and each copy must come out as they did. */
#ifndef SEC_VERIFY_LARGE_CASE_H
#define SEC_VERIFY_LARGE_CASE_H

#include "verify/case/case_result.h"
#include "verify/case/subject.h"

/* Sets `has_rows` to whether the case is large and has such a dimension. Only then do the status and the result mean
 * anything. */
int sec_check_large_case(const sec_subject *subject, const sec_case *test_case, sec_case_result *result,
                         bool *has_rows);

#endif
