/* Records where a nightly run took place, so that a failure can be traced to a change of machine or library. */
#ifndef SEC_RUN_NIGHTLY_MACHINE_H
#define SEC_RUN_NIGHTLY_MACHINE_H

#include "core/result.h"

/* Sets the fields `host`, `system`, `cpu` and `versions`. */
void sec_put_machine(sec_result *result);

#endif
