/* A replica is a copy of the whole model that computes one shard of the batch rows. Under --parallel data, each device
 * of each rank has one. Under --parallel layers there is only one, and its stages are spread over the devices. */
#ifndef SEC_TRAIN_STATE_REPLICA_H
#define SEC_TRAIN_STATE_REPLICA_H

#include "train/model/dni.h"
#include "train/model/optimizer.h"
#include "train/state/recurrent_scan.h"

/* It starts as {0}. */
typedef struct {
    const sec_model *model;
    sec_net net;
    sec_optimizer optimizer[SEC_MAX_GROUPS];           /* by parameter group */
    sec_dni_module dni_module[SEC_MAX_GROUPS];         /* by parameter group; all zero where that is no DNI module */
    sec_recurrent_scan recurrent_scan[SEC_MAX_LAYERS]; /* by stage; all zero without --guard or a recurrent state */
    sec_readback losses;                               /* [net.rows] */
} sec_replica;

/* Builds a replica, with all weights zero. The plan's `weights` are not read, since the replica's optimizers own them.
 * A replica must stay at its address, and is to be closed even if opening it failed. */
int sec_replica_open(sec_replica *replica, const sec_config *config, const sec_model *model, const sec_net_plan *plan);

/* Releases a replica. Does nothing to one that is all zero. */
void sec_replica_close(sec_replica *replica);

/* Returns the number of graphs that a training step runs, some of which may be empty. */
int sec_replica_graph_count(const sec_replica *replica);

/* Returns one of those graphs. The stages come first, in order, and then the graphs of each parameter group. */
sec_graph *sec_replica_graph(sec_replica *replica, int id);

/* Makes those graphs tracked. `number` is the replica's among those of its rank, and `step` must outlive it. */
void sec_replica_track(sec_replica *replica, int number, const int64_t *step);

/* Returns a stage's DNI module of the role SEC_TIME_DNI or SEC_LAYER_DNI, or NULL if it has none. */
sec_dni_module *sec_replica_dni_module(sec_replica *replica, sec_role role, int stage);

/* Enqueues what a stage hands on from one window to the next. */
int sec_replica_carry_state(sec_replica *replica, int stage);

/* Returns the optimizer of a stage's layer. */
sec_optimizer *sec_replica_layer_optimizer(sec_replica *replica, int stage);

/* Returns the parameter group in whose gradient, or a term of that, a device address lies; or SEC_NO_GROUP. */
int sec_replica_group_of_gradient(const sec_replica *replica, const void *address);

#endif
