/* One block of parameters on one device, with its gradient and the kernels that clip it and apply it.
 *
 * For a sparse embedding, the rows that a window uses are gathered with their moments into a small table. The net and
 * the update see only that, and it is then put back. */
#ifndef SEC_TRAIN_MODEL_OPTIMIZER_H
#define SEC_TRAIN_MODEL_OPTIMIZER_H

#include "train/graph/graph.h"
#include "train/model/model.h"

typedef struct {
    sec_graph graph, gather, scatter;
    sec_node *measure, *rescale, *update;
    sec_port weights; /* as the net sees them */
    int64_t size;     /* of those */
    int arrays;       /* the weights and their moments */
    void *array[3];   /* each laid out as the block */
    const char *const *moment_name;
    sec_inlet rows;
    sec_outlet norm;
    void *copy[4];
    sec_graph scan; /* of what the update writes; made when first needed */
} sec_optimizer;

/* `sparse_rows` is 0 for a dense block. An optimizer is closed even if opening it failed. */
int sec_optimizer_open(sec_optimizer *optimizer, sec_device *device, const sec_config *config, const sec_block *block,
                       int64_t sparse_rows);
void sec_optimizer_close(sec_optimizer *optimizer);

/* All that follow only enqueue. `rows` are distinct, but for a spare row past the table's end, which fills them up. */
int sec_optimizer_gather(sec_optimizer *optimizer, const double *rows);

/* Sends the gradient's norm to `norm`. Under guard, it gives SEC_FOUND if a plug-in spoils the gradient. */
int sec_optimizer_measure(sec_optimizer *optimizer, bool is_guarded);

/* Clips the gradient to a norm of `limit` unless that is 0, then applies it as the block's `count`-th update. With
 * care, it keeps copies of what it overwrites, waits, and gives SEC_FOUND if what it made is not finite. */
int sec_optimizer_apply(sec_optimizer *optimizer, double limit, int64_t count, bool is_careful);

#endif
