/* A net is a model's kernels and activations for windows of one size. Each layer is a stage, with a graph and perhaps
 * a device of its own. The lowest stage also has the embedding, and the top one the head and the loss. This file builds
 * a net, and net_run.h runs it. */
#ifndef SEC_TRAIN_MODEL_NET_H
#define SEC_TRAIN_MODEL_NET_H

#include "train/graph/accumulator.h"
#include "train/model/head.h"

/* The parts of an LSTM's state. */
enum { SEC_STATE_H, SEC_STATE_C, SEC_STATE_PARTS };

/* What a net is built from, besides its model. */
typedef struct {
    sec_device *device[SEC_MAX_LAYERS]; /* of each stage */
    sec_graph_hooks *hooks;             /* for its graphs and those of its DNI modules; or NULL */

    /* Each group's array, on its stage's device. An embedding with no gradient gets no backward pass. */
    sec_port weights[SEC_MAX_GROUPS];

    int64_t steps; /* in a window */
    int spans;     /* of time, which wavefront.h runs; 0 counts as 1 */
    sec_shard shard;
    int64_t table_rows;   /* of the embedding; 0 for the model's number of symbols */
    bool is_norm_folded;  /* batch norm is left out, and its bias serves the linear map */
    bool has_local_heads; /* those of --dni local */
    bool may_fuse;        /* nothing comes between the layers, so those that share a device may be one kernel */
    bool may_be_spanwise; /* no plug-in serves the LSTM, and nothing else needs a call of it for each span */
} sec_net_plan;

/* A stage's batch norm, which must see all rows of the batch. If the net has only a shard of them, it copies its own
 * rows into an array for all, which is summed over the shards. Otherwise its own arrays are those for all. */
typedef struct {
    sec_node *shared_node; /* the batch norm if the net has only a shard, and otherwise NULL */
    sec_port own_input;    /* [batch, hidden]: the output of the linear map */
    sec_port all_input;    /* [shard.total, hidden] */
    sec_port all_output;   /* [shard.total, hidden] */
    sec_port own_output;   /* [batch, hidden]: the input of the ReLU */
} sec_stage_norm;

typedef struct {
    sec_graph graph;
    int computed_by; /* the stage whose graph has this one's layer: itself, or the lowest that it is fused with */
    sec_port x;      /* [rows, inputs]: the layer's input */
    sec_port y;      /* [rows, hidden]: its output */

    /* In the lowest stage. */
    sec_upload inputs; /* [rows] symbols, or [rows, inputs] numbers */

    /* In a recurrent model. */
    sec_upload lengths;                      /* [lstm_calls, batch], if sequences may end inside a window */
    sec_port initial_state[SEC_STATE_PARTS]; /* [batch, hidden], before the window */
    sec_port final_state[SEC_STATE_PARTS];   /* [batch, hidden], after it */
    sec_node *first_call;                    /* of the LSTM, which its other calls follow; NULL if the layer is fused */
    sec_accumulator further_gradient;        /* of the layer: from all calls but the last, or else DNI's feedback */

    /* In a feedforward model. */
    sec_stage_norm norm;

    /* In the top stage, and in the others if the plan has local heads. */
    sec_head head;
} sec_stage;

typedef struct {
    const sec_model *model;
    sec_net_plan plan;
    int64_t batch;  /* the batch rows that it computes: those of its shard, but at least one */
    int64_t rows;   /* steps * batch */
    int lstm_calls; /* of each layer in a window: one if the kernels are spanwise, and otherwise one for each span */
    sec_stage stage[SEC_MAX_LAYERS];
} sec_net;

/* Builds a net. It must stay at its address, and is to be closed even if opening it failed. */
int sec_net_open(sec_net *net, const sec_model *model, const sec_net_plan *plan);

/* Waits for a net's devices, and releases it. Does nothing to a net that is all zero. */
void sec_net_close(sec_net *net);

/* Waits for the devices of all stages. */
int sec_net_synchronize(sec_net *net);

/* Returns the port of one parameter of a group. `weights` has the array of each group, as in a plan. */
sec_port sec_param_port(const sec_model *model, const sec_port *weights, int group, int param);

sec_span sec_net_span(const sec_net *net, int span);

/* Returns the time steps that one of a layer's calls of the LSTM covers. */
sec_span sec_net_call_span(const sec_net *net, int call);

/* Returns whether each layer has one call that goes through several spans. */
static inline bool sec_net_is_spanwise(const sec_net *net) {
    return net->lstm_calls < net->plan.spans;
}

/* Lists the ports of an LSTM layer's three parameters, whose gradients go to the array `gradient` of their group. */
void sec_list_lstm_params(const sec_model *model, const sec_port *weights, int layer, void *gradient, sec_port *ports);

/* Opens a stage's `further_gradient`, for its calls of the LSTM or for DNI's feedback. No configuration has both. */
int sec_net_open_further_gradient(sec_net *net, int layer, double factor);

static inline sec_stage *sec_net_top(sec_net *net) {
    return &net->stage[net->model->layers - 1];
}

#endif
