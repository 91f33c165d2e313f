/* The synchronous schedule, in which all replicas take a step together. */
#ifndef SEC_TRAIN_STEP_SYNCHRONOUS_H
#define SEC_TRAIN_STEP_SYNCHRONOUS_H

#include "train/state/state.h"

/* Takes the step `counts.step` on the current window, which has `target_count` targets. It waits for the gradients, and
 * leaves the updates enqueued. */
int sec_synchronous_step(sec_trainer_state *state, double target_count);

#endif
