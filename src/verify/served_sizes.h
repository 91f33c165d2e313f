/* Finds sizes that a kernel serves, if it has limits that it does not state. Most cases are variations of a few small
 * shapes, so a kernel that declined those would be left with next to no check. */
#ifndef SEC_VERIFY_SERVED_SIZES_H
#define SEC_VERIFY_SERVED_SIZES_H

#include "verify/case/constraints.h"
#include "verify/run_case.h"

/* Tries the kernel at a few shapes. Where it declines the usual ones, this sets `first_dim` and `short_dim`. */
void sec_find_served_sizes(const sec_subject *subject, const sec_runner *runner, sec_constraints *constraints);

#endif
