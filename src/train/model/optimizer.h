/* An optimizer owns one parameter group on one device: its weights, their gradient and moments, and the kernels that
 * clip the gradient and apply it.
 *
 * For a sparse embedding, the rows that a window uses are gathered with their moments into a small table. The net and
 * the update see only that, and it is then scattered back. */
#ifndef SEC_TRAIN_MODEL_OPTIMIZER_H
#define SEC_TRAIN_MODEL_OPTIMIZER_H

#include "train/graph/transfer.h"
#include "train/model/model.h"

enum { SEC_MAX_MOMENTS = 2 };

typedef struct {
    sec_port weights; /* as the net sees them: for a sparse embedding, the small table */
    int64_t size;     /* of those */

    /* The whole group and its moments, as a checkpoint holds them. Each is laid out as the group is. */
    void *stored_weights;
    void *stored_moment[SEC_MAX_MOMENTS];
    const char *const *moment_name;
    int moments;

    sec_graph graph;   /* has the three nodes that follow */
    sec_node *measure; /* a clip with no limit, which gives the gradient's norm */
    sec_node *clip;
    sec_node *update;
    sec_readback norm;

    /* For a sparse embedding; otherwise empty. */
    sec_upload sparse_rows;
    sec_graph gather;
    sec_graph scatter;

    /* For checked calls; filled in when first needed. */
    sec_graph scan; /* finds the largest magnitude in an array */
    void *saved_input[SEC_MAX_SAVED_INPUTS];
} sec_optimizer;

/* Allocates a group's arrays, and builds its graphs. `hooks` may be NULL. `sparse_rows` is the size of the small table,
 * or 0 for a dense group. An optimizer must stay at its address, and is to be closed even if opening it failed. */
int sec_optimizer_open(sec_optimizer *optimizer, sec_device *device, sec_graph_hooks *hooks, const sec_config *config,
                       const sec_param_group *group, int64_t sparse_rows);

/* Does nothing to an optimizer that is all zero. */
void sec_optimizer_close(sec_optimizer *optimizer);

static inline bool sec_optimizer_is_sparse(const sec_optimizer *optimizer) {
    return optimizer->sparse_rows.count > 0;
}

/* Enqueues gathering the small table; does nothing for a dense group. `rows` are distinct, except that the list is
 * padded with the number of a spare row past the end of the embedding. */
int sec_optimizer_gather(sec_optimizer *optimizer, const double *rows);

/* Enqueues sending the gradient's norm to `norm`. With `is_checked`, a plug-in's kernel is waited for, and SEC_FOUND
 * says that it has made a finite gradient not finite. */
int sec_optimizer_measure(sec_optimizer *optimizer, bool is_checked);

/* Enqueues clipping the gradient to a norm of `limit`, unless that is 0, and applying it as the group's update of that
 * number, counted from 1. With `is_checked`, it keeps copies of what it overwrites, waits, and returns SEC_FOUND if
 * what it made is not finite. */
int sec_optimizer_apply(sec_optimizer *optimizer, double limit, int64_t update_number, bool is_checked);

#endif
