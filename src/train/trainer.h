/* Training, one window a step. A replica is the whole model for a shard of the lanes: under --parallel data each device
 * of each rank has one, and under --parallel layers the only one is spread over the devices. */
#ifndef SEC_TRAIN_TRAINER_H
#define SEC_TRAIN_TRAINER_H

#include "train/instrument/incident.h"
#include "train/model/dni.h"
#include "train/model/config_json.h"
#include "train/model/net_run.h"
#include "train/model/optimizer.h"
#include "train/instrument/plugin_set.h"
#include "train/state/ranks.h"

enum { SEC_MAX_DEVICES = 64 };

typedef struct {
    sec_net net;
    sec_optimizer optimizer[SEC_MAX_GROUPS];
    sec_dni_module module[SEC_MAX_GROUPS]; /* for the blocks that are modules */
    sec_readback losses;
    sec_graph watch[SEC_MAX_LAYERS]; /* scans the state that each stage carries on */
    sec_readback largest[SEC_MAX_LAYERS];
} sec_replica;

/* How like the full gradient another is: sums over the probes so far. */
typedef struct {
    double cosine, norm_ratio, sign_agreement;
} sec_likeness;

typedef struct {
    sec_config config;
    sec_ranks ranks;
    sec_dataset data;
    sec_model model;
    sec_device device[SEC_MAX_DEVICES];
    int devices, replicas;
    sec_replica *replica;
    sec_window window;
    sec_window compact; /* the window as the nets see it: for a sparse embedding, its symbols are places in `rows` */
    double *rows;
    int32_t *place_of; /* by symbol, 1 more than its place; all zero between steps */
    double gain;       /* of each row's loss */
    double *history;   /* the loss of each step so far */
    int64_t step, updates[SEC_MAX_GROUPS];
    bool wants_stop, must_stop; /* this rank's wish, and after a step that of any rank */
    sec_plugin_set overlay;
    sec_graph_hooks hooks;
    sec_incident incident; /* behind the latest SEC_FOUND, if its step is not 0 */
    bool has_crashed;      /* that was for a kernel which failed, not for its values */
    int64_t calling_step;  /* the step that the calls now being made belong to */
    /* exchange.c */
    struct sec_pending {
        void *data[SEC_MAX_DEVICES];
        int64_t count;
    } pending[SEC_ROLES];
    int pendings;
    /* pipeline.c */
    bool is_pipelined, is_in_flight[SEC_MAX_LAYERS], is_due[SEC_MAX_GROUPS];
    double flying_targets;
    /* fidelity.c */
    struct sec_probe *probe;
    sec_likeness used, truncated;
    int64_t probes;
    sec_pool pool;
} sec_trainer;

/* Starts at step 0, from fresh weights. `ranks` and `plugins` may be NULL. A trainer must stay at its address, and is
 * closed even if opening it failed. Under MPI, every rank must make the same calls. */
int sec_trainer_open(sec_trainer *trainer, const sec_config *config, const sec_backend *const *backends,
                     const sec_ranks *ranks, const sec_plugin_set *plugins);
void sec_trainer_close(sec_trainer *trainer);

/* SEC_FOUND if a loss, a gradient or an update is not finite, or a kernel fails. */
int sec_trainer_step(sec_trainer *trainer);

/* A step that has settled, with `tap` on its calls if that is not NULL. */
int sec_trainer_tapped_step(sec_trainer *trainer, const sec_call_hook *tap);

/* The graphs of a replica in turn, then NULL. The first are its stages'. */
sec_graph *sec_trainer_graph(sec_trainer *trainer, int replica, int index);

/* The block among whose weights, or their gradients, an address lies; or -1. */
int sec_trainer_block_of(const sec_trainer *trainer, int replica, const void *address, bool is_gradient);

/* Waits for all devices, so that the weights and the history are those of `step`. */
int sec_trainer_settle(sec_trainer *trainer);

/* The mean loss of the latest steps that have one; NaN before the first. */
double sec_trainer_loss(const sec_trainer *trainer);

/* validate.c: the loss in nats a target, and the share of targets that were the model's first guess. */
int sec_trainer_validate(sec_trainer *trainer, double *loss, double *accuracy);

/* What follows is for the files of the trainer. */

/* These name a call's tensors by their position k in the signature. An argument is an input or an output's upstream
 * gradient, and a result is an input's gradient or an output. */
static inline int sec_call_tensors(const sec_node *node) {
    return node->launch.call.inputs + node->launch.call.outputs;
}

static inline bool sec_call_reads(const sec_node *node, int k, bool backward) {
    return (k < node->launch.call.inputs) != backward;
}

static inline const secant_tensor *sec_call_tensor(const sec_node *node, int k, bool is_result) {
    return (k < node->launch.call.inputs) == is_result ? &node->launch.din[k] : &node->launch.in[k];
}

static inline double *sec_call_values(const sec_call_record *call, int k, bool is_result) {
    const int inputs = call->node->launch.call.inputs;
    if (k < inputs) return is_result ? call->arrays.din[k] : call->arrays.in[k];
    return is_result ? call->arrays.out[k - inputs] : call->arrays.dout[k - inputs];
}

static inline const sec_sharpness *sec_call_sharpness(const sec_node *node, const sec_case_result *outcome, int k) {
    return k < node->launch.call.inputs ? &outcome->din[k] : &outcome->out[k - node->launch.call.inputs];
}

/* The plan of a further net with all its lanes, on the first replica's weights. */
sec_net_plan sec_trainer_plan(const sec_trainer *trainer, int64_t steps, int64_t lanes);

/* Whether a stage takes its backward pass and update in a step, which counts from 0. */
bool sec_trainer_runs(const sec_trainer *trainer, int stage, int64_t step);

/* Hands a stage of a replica, and its modules, the window. */
int sec_trainer_feed(sec_trainer *trainer, sec_replica *replica, int stage);

/* Puts a step's loss in the history, or gives SEC_FOUND. */
int sec_trainer_record(sec_trainer *trainer, int64_t step, double loss, double targets);

/* Sends the norm of a block's gradient to the host. */
int sec_trainer_measure(sec_trainer *trainer, int replica, int block);

/* Applies a block's gradient in every replica, clipped to `limit` unless that is 0. */
int sec_trainer_update(sec_trainer *trainer, int block, double limit, double norm);

/* guard.c: traces what was not finite in a step to its call, and gives SEC_FOUND. */
int sec_trainer_not_finite(sec_trainer *trainer, const char *what, const sec_param_group *block, int64_t step);

/* The state after a window is scanned, since the step's loss and gradient need not show what it holds. The last may be
 * asked once the device has finished. */
int sec_state_watch_open(sec_trainer *trainer, sec_replica *replica);
int sec_state_watch(sec_replica *replica, int stage);
bool sec_state_is_finite(const sec_replica *replica, int stage);

/* The two schedules of a step. */
int sec_lockstep(sec_trainer *trainer, double targets);
int sec_pipeline_step(sec_trainer *trainer, double targets);
int sec_pipeline_land(sec_trainer *trainer, int stage);

/* exchange.c: sums over all replicas of all ranks. A sum starts once the devices get to it, and goes on beside their
 * work. `sec_sums_complete` does the part between ranks; after `sec_sums_join`, later kernels see the sums. */
int sec_sum_begin(sec_trainer *trainer, void *const *data, int64_t count);
int sec_sums_complete(sec_trainer *trainer);
int sec_sums_join(sec_trainer *trainer);
int sec_sum_over_ranks(const sec_trainer *trainer, void *data, secant_dtype dtype, int64_t count);

/* Between a host array [steps, batch, hidden] and the shards of it that start at data[r] on each replica's device. */
int sec_lanes_fetch(sec_trainer *trainer, int stage, void *const *data, int64_t steps, double *values);
int sec_lanes_send(sec_trainer *trainer, int stage, void *const *data, int64_t steps, const double *values);

/* fidelity.c. The first runs before a step's kernels, and the second once its gradients are summed. */
int sec_probe_look_ahead(sec_trainer *trainer);
int sec_probe_compare(sec_trainer *trainer);
void sec_probe_close(sec_trainer *trainer);

#endif
