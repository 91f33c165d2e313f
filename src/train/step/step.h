/* A training step, under whichever schedule the configuration asks for. */
#ifndef SEC_TRAIN_STEP_STEP_H
#define SEC_TRAIN_STEP_STEP_H

#include "train/state/state.h"

/* Reads the next window into `state->current`. */
int sec_step_load_window(sec_trainer_state *state);

/* Trains on that window, and counts the step. Some of its work may still be under way on return. */
int sec_step_take(sec_trainer_state *state);

/* Completes all work, so that the weights and the losses are those after the steps that have been counted. */
int sec_step_synchronize(sec_trainer_state *state);

#endif
