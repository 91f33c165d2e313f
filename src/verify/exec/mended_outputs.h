/* Once a kernel's outputs are known to be wrong, they are replaced by the reference's after each forward pass. A
 * gradient that is still wrong is then a fault of its own, and no mere consequence. */
#ifndef SEC_VERIFY_EXEC_MENDED_OUTPUTS_H
#define SEC_VERIFY_EXEC_MENDED_OUTPUTS_H

#include "verify/exec/case_run.h"

/* It starts as {0}, and must stay at its address. */
typedef struct {
    sec_case_run *run;
    sec_harness reference;
    sec_arrays values; /* the inputs of the latest call, and the reference's outputs */
} sec_output_mender;

/* Returns whether the case excuses an output, and there is a reference. */
bool sec_mends_outputs(const sec_case_run *run);

/* Hooks into the case run's harness, if so. */
int sec_output_mender_open(sec_output_mender *mender, sec_case_run *run);

void sec_output_mender_close(sec_output_mender *mender);

#endif
