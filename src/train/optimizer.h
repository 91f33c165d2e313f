/* The parameters on one device, with their gradient and the kernels that clip it and apply it. */
#ifndef SEC_TRAIN_OPTIMIZER_H
#define SEC_TRAIN_OPTIMIZER_H

#include "train/config.h"
#include "train/graph.h"

typedef struct {
    sec_graph graph;
    sec_port weights, norm;
    int moments;
    void *moment[2]; /* laid out as the weights */
    const char *const *moment_name;
} sec_optimizer;

/* It is closed even if opening it failed. */
int sec_optimizer_open(sec_optimizer *optimizer, sec_device *device, const sec_config *config, int64_t size);
void sec_optimizer_close(sec_optimizer *optimizer);

/* Clips the gradient, and gives its norm from before that. */
int sec_optimizer_clip(sec_optimizer *optimizer, double *norm);

/* `step` counts from 1. */
int sec_optimizer_update(sec_optimizer *optimizer, int64_t step);

#endif
