/* A module of synthetic gradients. It predicts the gradient of all later loss at an activation, and learns from the
 * gradient that later arrives there. It works in gradients of one sample's loss, so that what it learns does not
 * depend on the batch size or the number of devices. */
#ifndef SEC_TRAIN_MODEL_DNI_H
#define SEC_TRAIN_MODEL_DNI_H

#include "train/model/net.h"

/* The module's function of `rows` activations, with a label for each if it is conditional. */
int sec_module_add(sec_graph *graph, const sec_model *model, const sec_port *weights, int block, int64_t rows,
                   sec_port x, sec_port labels, sec_port *prediction);

typedef struct {
    sec_net *net;
    int block, stage;
    bool is_temporal;
    int64_t rows;
    /* `predict` leaves the synthetic gradient where backward takes it from. `prepare` makes the targets for `learn`. */
    sec_graph predict, prepare, learn;
    sec_inlet label_now, label_then; /* of the activation that is predicted from, and the one that is learnt from */
    sec_inlet gain, goes_on, per_sample, trust;
    void *activation, *gradient; /* between layers: what `learn` reads, which the caller fills */
} sec_module;

/* A module is closed even if opening it failed. */
int sec_module_open(sec_module *module, sec_net *net, int block);
void sec_module_close(sec_module *module);

/* All that follow only enqueue. `gain` weighs a row's loss, and `scale` the synthetic gradient. With `lags`, it will
 * learn from the window before this one. */
int sec_module_feed(sec_module *module, const sec_window *window, double gain, double scale, bool lags);
int sec_module_predict(sec_module *module);

/* Leaves the gradient of its squared error in its block. */
int sec_module_learn(sec_module *module);

#endif
