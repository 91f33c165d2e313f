/* Running a net on a window, whole or stage by stage. These functions only enqueue, unless they say otherwise. */
#ifndef SEC_TRAIN_MODEL_NET_RUN_H
#define SEC_TRAIN_MODEL_NET_RUN_H

#include "train/model/net.h"

/* Sends a stage its shard of a window, and clears the state of the batch rows in which a sequence starts. The stage
 * must have finished with the window before. `loss_weight` multiplies each row's loss in the backward pass. */
int sec_stage_feed(sec_net *net, int stage, const sec_window *window, double loss_weight);

/* Brings a stage the output of the stage below, or for the backward pass the gradient from the stage above, unless
 * it has a head. */
int sec_stage_receive(sec_net *net, int stage, sec_pass pass);

/* Runs a pass of a stage that shares no batch norm with other shards. */
int sec_stage_run(sec_net *net, int stage, sec_pass pass);

/* Runs a pass of any stage as far as it can go alone. If `*shared` is then NULL, the pass is complete. Otherwise that
 * array, of [shard.total, hidden], must be summed over all shards before sec_stage_end_pass. */
int sec_stage_begin_pass(sec_net *net, int stage, sec_pass pass, void **shared);

/* Runs what sec_stage_begin_pass left. */
int sec_stage_end_pass(sec_net *net, int stage, sec_pass pass);

/* Makes a stage's final state the initial state of the next window. */
int sec_stage_carry_state(sec_net *net, int stage);

/* Waits for the net's devices, and feeds every stage. */
int sec_net_feed(sec_net *net, const sec_window *window, double loss_weight);

/* Runs a pass of every stage, in a net that has the whole batch. */
int sec_net_run(sec_net *net, sec_pass pass);

/* Carries the state of every stage. */
int sec_net_carry_state(sec_net *net);

#endif
