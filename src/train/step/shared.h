/* The parts of a training step that the synchronous and the pipelined schedule share. Steps are counted from 0. With
 * --guard, these run the NaN trace and return SEC_FOUND when they meet a value that is not finite. */
#ifndef SEC_TRAIN_STEP_SHARED_H
#define SEC_TRAIN_STEP_SHARED_H

#include "train/state/state.h"

/* Returns whether a stage takes its backward pass and its update in a step, which --update-probability leaves to
 * chance. The answer depends only on the seed, so every rank gets the same. */
bool sec_stage_learns(const sec_trainer_state *state, int stage, int64_t step);

/* Enqueues sending the current window to a stage of a replica, and to that stage's DNI modules. */
int sec_feed_stage(sec_trainer_state *state, sec_replica *replica, int stage);

/* Stores the mean loss of a step, from the sum over all replicas and the number of targets in its window. */
int sec_record_loss(sec_trainer_state *state, int64_t step, double summed_loss, double target_count);

/* Enqueues sending the norm of a parameter group's gradient in one replica to the host. */
int sec_request_gradient_norm(sec_trainer_state *state, sec_replica *replica, int group);

/* Gives the norm that was requested from replica 0 in a step. Its device must have finished. */
int sec_receive_gradient_norm(sec_trainer_state *state, int64_t step, int group, double *norm);

/* Enqueues a parameter group's update in every replica. The gradient has the norm `norm`, and is first clipped to a
 * norm of `limit`, unless that is 0. */
int sec_update_group(sec_trainer_state *state, int group, double norm, double limit);

#endif
