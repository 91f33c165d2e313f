/* The NaN trace finds the call that first made a value that is not finite, once a step's loss, gradient or update has
 * shown that there is one. */
#ifndef SEC_TRAIN_STATE_NAN_TRACE_H
#define SEC_TRAIN_STATE_NAN_TRACE_H

#include "train/state/state.h"

/* Traces what was not finite in a step, counted from 0, and leaves the call in `state->fault` if it finds it. For the
 * message, `what` is the quantity in which it showed, such as "loss" or "gradient", and `group` the parameter group
 * that this belongs to, or NULL. Returns SEC_FOUND, unless the trace itself fails. */
int sec_trace_nan(sec_trainer_state *state, int64_t step, const char *what, const sec_param_group *group);

#endif
