/* A kernel that fails in training is a finding, as it is in a check. */
#ifndef SEC_TRAIN_STATE_KERNEL_FAILURE_H
#define SEC_TRAIN_STATE_KERNEL_FAILURE_H

#include "train/state/state.h"

/* Takes the status of some of a trainer's work, and returns the one to pass on. A kernel's error or fault becomes
 * SEC_FOUND and is recorded in `state->fault`. A kernel that declines its case becomes SEC_FAILED. */
int sec_report_kernel_failure(sec_trainer_state *state, int status);

#endif
