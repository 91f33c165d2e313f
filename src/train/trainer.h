/* Truncated backpropagation through time, one window a step. */
#ifndef SEC_TRAIN_TRAINER_H
#define SEC_TRAIN_TRAINER_H

#include "train/model.h"
#include "train/optimizer.h"

typedef struct {
    sec_config config;
    sec_dataset data;
    sec_model model;
    sec_device device;
    sec_optimizer optimizer;
    sec_net net;
    sec_window window;
    double *rows;    /* scratch, one for each row of a window */
    double *history; /* the loss of each step so far */
    int64_t step;
    sec_pool pool;
} sec_trainer;

/* Starts at step 0, from fresh weights. A trainer must stay at its address, and is closed even if opening it failed. */
int sec_trainer_open(sec_trainer *trainer, const sec_config *config, const sec_backend *const *backends);
void sec_trainer_close(sec_trainer *trainer);

/* SEC_FOUND if the loss or the gradient is not finite; the weights then stay as they were. */
int sec_trainer_step(sec_trainer *trainer);

/* The mean loss of the latest steps; NaN before the first. */
double sec_trainer_loss(const sec_trainer *trainer);

/* The loss in nats a target, and the share of targets that were the model's first guess. */
int sec_trainer_validate(sec_trainer *trainer, double *loss, double *accuracy);

#endif
