/* All that a trainer holds from one step to the next. Only src/train sees it; others go through train/trainer.h. */
#ifndef SEC_TRAIN_STATE_STATE_H
#define SEC_TRAIN_STATE_STATE_H

#include "train/instrument/incident.h"
#include "train/instrument/plugin_set.h"
#include "train/state/allreduce.h"
#include "train/state/replica.h"
#include "train/state/sparse_window.h"

/* The data of the current step. */
typedef struct {
    sec_window window;
    bool is_sparse;           /* the embedding is sparse, so the nets are fed `sparse.window` */
    sec_sparse_window sparse; /* all zero for a dense embedding */
    double loss_weight;       /* multiplies each row's loss in the backward pass, which makes the sum a mean */
} sec_step_data;

/* How far training has come. Steps are counted from 0 here, and from 1 in messages. */
typedef struct {
    int64_t step;                    /* the number of steps taken, which is also the index of the next */
    int64_t calling_step;            /* the step that the kernel calls now being made belong to */
    double *losses;                  /* the mean loss of each step, in an array that sec_grow extends */
    int64_t known_losses;            /* how many are filled in; a pipeline counts a step before it has its loss */
    int64_t updates[SEC_MAX_GROUPS]; /* how often each parameter group has been updated */
} sec_step_counts;

/* The ranks of a job must all stop after the same step, though a signal may reach only one of them. */
typedef struct {
    bool is_requested; /* by this rank */
    bool is_agreed;    /* some rank had requested it before the latest step */
} sec_stop_state;

/* What lies behind the latest SEC_FOUND. */
typedef struct {
    sec_incident incident; /* its step is 0 if no single call could be blamed */
    bool is_crash;         /* a kernel failed, as opposed to giving wrong values */
} sec_training_fault;

/* The work that the pipelined schedule has enqueued and not yet completed. It is all zero under the other schedule. */
typedef struct {
    bool is_in_flight[SEC_MAX_LAYERS]; /* by stage: its part of the latest step */
    bool is_due[SEC_MAX_GROUPS];       /* by parameter group: its gradient is on the way, and is still to be applied */
    double targets;                    /* the number of targets in the window of that step */
} sec_pipeline_state;

typedef struct sec_trainer_state {
    /* What is trained, and on what. */
    sec_config config;
    sec_model model;
    sec_dataset data;

    /* What computes it. */
    sec_ranks ranks;
    sec_device_list devices;
    sec_plugin_set plugins; /* a copy, whose original the trainer's owner closes */
    sec_graph_hooks hooks;
    sec_replica *replica; /* those of this rank */
    int replicas;
    sec_allreduce allreduce;

    /* What changes from step to step. */
    sec_step_data current;
    sec_step_counts counts;
    sec_pipeline_state pipeline;
    sec_stop_state stop;
    sec_training_fault fault;

    sec_pool pool;
} sec_trainer_state;

/* Sets up a state that is all zero for step 0, with fresh weights. `ranks` and `plugins` may be NULL. The state must
 * stay at its address, and is to be closed even if this fails. */
int sec_trainer_state_open(sec_trainer_state *state, const sec_config *config, const sec_backend *const *backends,
                           const sec_ranks *ranks, const sec_plugin_set *plugins);

/* Releases a state, whose devices must have been drained. */
void sec_trainer_state_close(sec_trainer_state *state);

/* Copies a parameter group's weights to the host. All replicas have the same. */
int sec_get_group_weights(sec_trainer_state *state, int group, double *weights);

/* Sets a parameter group's weights in every replica. */
int sec_set_group_weights(sec_trainer_state *state, int group, const double *weights);

/* Returns the plan of a further net, which computes a whole batch on the devices and the weights of replica 0. Its
 * embedding is the whole table, even if training's is sparse, and gets no gradient. */
sec_net_plan sec_plan_further_net(const sec_trainer_state *state, int64_t steps, int64_t batch);

/* Gives a dataset that serves the training windows that come next, without moving the trainer's own dataset on.
 * `position` is an array of `data.states` elements that it keeps its place in. It is not to be closed. */
sec_dataset sec_fork_dataset(const sec_trainer_state *state, int64_t *position);

#endif
