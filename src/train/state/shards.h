/* Moves a stage's activations between the replicas, each of which has a shard of the batch rows, and one host array
 * with all of them. */
#ifndef SEC_TRAIN_STATE_SHARDS_H
#define SEC_TRAIN_STATE_SHARDS_H

#include "train/state/state.h"

typedef enum {
    SEC_INITIAL_H,            /* [batch, hidden] */
    SEC_INITIAL_C,            /* [batch, hidden] */
    SEC_STAGE_INPUT,          /* [unroll, batch, hidden], above the lowest stage */
    SEC_STAGE_INPUT_GRADIENT, /* the same */
    SEC_PREVIOUS_H,           /* [batch, hidden]: for DNI's feedback, the state before the previous window */
    SEC_PREVIOUS_C,           /* the same */
    SEC_PREVIOUS_INPUT        /* [unroll, batch, inputs] */
} sec_sharded_array;

/* Returns the shape of the whole array, as a tensor in the model's dtype with no data. */
secant_tensor sec_shards_tensor(const sec_trainer_state *state, int stage, sec_sharded_array array);

/* Copies the shards of all replicas of all ranks into `values`. Every rank must make this call. */
int sec_shards_gather(sec_trainer_state *state, int stage, sec_sharded_array array, double *values);

/* Gives each replica of this rank its shard of `values`. */
int sec_shards_scatter(sec_trainer_state *state, int stage, sec_sharded_array array, const double *values);

#endif
