/* A model's kernels for windows of one size. Each layer is a stage, which may have a device of its own; the first also
 * has the embedding, and the last the head and the loss. */
#ifndef SEC_TRAIN_MODEL_NET_H
#define SEC_TRAIN_MODEL_NET_H

#include "train/graph/graph.h"
#include "train/model/model.h"

typedef struct {
    sec_device *device[SEC_MAX_LAYERS];
    sec_port weights[SEC_MAX_BLOCKS]; /* each on its stage's device; an embedding with no gradient gets no backward */
    int64_t steps;
    sec_shard shard;
    int64_t table_rows; /* of the embedding, if not the model's */
    bool is_folded;     /* batch norm is left out, and its bias serves the linear map */
    bool fuses;         /* layers that share a device may be one kernel: nothing comes between them */
} sec_net_plan;

typedef struct {
    sec_graph graph;
    sec_inlet inputs, lengths, targets, mask, gains; /* `gains` is the upstream gradient of the loss */
    int home; /* the stage that computes this one's layer: itself, or the lowest of those that it is fused with */
    sec_port x, y;
    sec_port first[2], last[2]; /* h and c, before and after the window */
    sec_port logits, loss;
    /* Batch norm sees the lanes of all shards. These are its node, and what stands on either side of it. */
    sec_node *norm;
    sec_port own_before, all_before, all_after, own_after;
} sec_stage;

typedef struct {
    const sec_model *model;
    sec_net_plan plan;
    int64_t lanes, rows;
    sec_stage stage[SEC_MAX_LAYERS];
} sec_net;

/* A net is closed even if opening it failed. */
int sec_net_open(sec_net *net, const sec_model *model, const sec_net_plan *plan);
void sec_net_close(sec_net *net);

/* The port of parameter k of a block. */
sec_port sec_param_port(const sec_model *model, const sec_port *weights, int block, int k);

/* All that follow only enqueue. The first hands a stage its part of a window, and clears the state of fresh lanes; the
 * stage must have finished with the window before. `gain` weighs each row's loss. */
int sec_stage_feed(sec_net *net, int s, const sec_window *window, double gain);

/* Brings the output of the stage below, or the gradient from the stage above. */
int sec_stage_pull(sec_net *net, int s, bool backward);

/* A pass has two halves. Between them, a shard with batch norm needs `*shared` summed over all shards; it is NULL
 * where there is nothing to sum. */
int sec_stage_begin(sec_net *net, int s, bool backward, void **shared);
int sec_stage_end(sec_net *net, int s, bool backward);

/* Makes the state after this window the one before the next. */
int sec_stage_carry(sec_net *net, int s);

/* The same for every stage of a net that has all the lanes. */
int sec_net_feed(sec_net *net, const sec_window *window, double gain);
int sec_net_run(sec_net *net, bool backward);
int sec_net_carry(sec_net *net);

static inline sec_stage *sec_net_top(sec_net *net) { return &net->stage[net->model->layers - 1]; }

#endif
