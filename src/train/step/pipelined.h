/* The pipelined schedule, for layers that are spread over devices and decoupled by DNI. It has one replica and one
 * rank. A stage's part of a step is "in flight" from when it is enqueued until the host has completed it, by waiting
 * for it and enqueuing its update. */
#ifndef SEC_TRAIN_STEP_PIPELINED_H
#define SEC_TRAIN_STEP_PIPELINED_H

#include "train/state/state.h"

/* Completes the step before, and enqueues the step `counts.step` on the current window, which has `target_count`
 * targets. That step is left in flight. */
int sec_pipelined_step(sec_trainer_state *state, double target_count);

/* Completes every stage that is in flight. Does nothing under the synchronous schedule. */
int sec_pipeline_flush(sec_trainer_state *state);

#endif
