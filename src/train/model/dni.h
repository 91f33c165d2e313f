/* A DNI module makes synthetic gradients. It predicts the gradient of all later loss at an activation, so that backward
 * need not wait for it, and learns from the gradient that later arrives there. It works in gradients of one sample's
 * loss, so that what it learns does not depend on the batch size or the number of devices. */
#ifndef SEC_TRAIN_MODEL_DNI_H
#define SEC_TRAIN_MODEL_DNI_H

#include "train/model/net.h"

/* What an LSTM layer was given in a window. */
typedef struct {
    int64_t steps;
    sec_port x;                      /* [steps, rows, inputs] */
    sec_port state[SEC_STATE_PARTS]; /* [rows, hidden], before the window */
} sec_layer_window;

typedef struct {
    sec_net *net;
    int group;
    int stage;
    bool is_temporal; /* it stands at the end of a window; otherwise it stands above its stage's layer */
    int64_t rows;     /* of the activation: the net's batch if it is temporal, and otherwise the net's rows */

    sec_graph predict;      /* leaves the synthetic gradient where the stage's backward pass reads it */
    sec_graph make_targets; /* scales the gradients that have arrived into the targets of `learn` */
    sec_graph learn;        /* the module's squared error */

    /* Each of these is [rows]. */
    sec_upload predict_labels;   /* the label of the activation that is predicted from */
    sec_upload learn_labels;     /* the label of the activation that is learnt from */
    sec_upload prediction_scale; /* turns a prediction into a gradient of the batch's loss */
    sec_upload continues;        /* 0 where the sequence ends with this window, and otherwise 1 */
    sec_upload target_scale;     /* turns a gradient of the batch's loss into one of a sample's */
    sec_upload error_weights;    /* the weight of each row's squared error */

    /* Between layers, the caller fills in these [rows, hidden] arrays before sec_dni_module_learn. */
    void *activation;
    void *gradient;

    /* With feedback, `learn` first runs the layer on the window before the present one again, so that the module's
     * error can go back through it. The error is known only a window later, when those activations are gone. */
    sec_layer_window previous;
    bool has_previous; /* until then the module learns nothing */
} sec_dni_module;

/* Builds the module for a DNI group of a net's model. It must stay at its address, and is to be closed even if opening
 * it failed. */
int sec_dni_module_open(sec_dni_module *module, sec_net *net, int group);

/* Does nothing to a module that is all zero. */
void sec_dni_module_close(sec_dni_module *module);

typedef struct {
    double loss_weight;    /* of each row's loss, as the net is fed it */
    double gradient_scale; /* multiplies the synthetic gradient */
    bool learns_late;      /* the module will learn from the window before this one */
} sec_dni_feeding;

/* Enqueues sending the module the labels and the scales for a window. */
int sec_dni_module_feed(sec_dni_module *module, const sec_window *window, sec_dni_feeding feeding);

/* Enqueues the prediction, which must follow the stage's forward pass and precede its backward pass. */
int sec_dni_module_predict(sec_dni_module *module);

/* Enqueues the kernels that leave the gradient of the module's squared error in its parameter group. With feedback
 * they also add to the gradient of the layer, whose backward pass must have come before. */
int sec_dni_module_learn(sec_dni_module *module);

/* With feedback, enqueues keeping the layer's present window as the previous one. */
int sec_dni_module_keep_window(sec_dni_module *module);

/* A module's function, apart from any net. */
typedef struct {
    const sec_model *model;
    const sec_port *weights; /* the array of each group, as in a net's plan */
    int group;
    int64_t rows;
} sec_dni_function;

/* Appends the nodes that map x [rows, hidden] to a prediction [rows, parts * hidden]. Only a conditional module reads
 * labels [rows]. */
int sec_dni_add_prediction(sec_graph *graph, const sec_dni_function *function, sec_port x, sec_port labels,
                           sec_port *prediction);

/* Appends those nodes, and one that gives the squared distance of each row's prediction from its target. */
int sec_dni_add_error(sec_graph *graph, const sec_dni_function *function, sec_port x, sec_port labels, sec_port target,
                      sec_port *error);

/* Allocates a window of a module's layer, and appends the node that gives the state `h` after it. The gradient of the
 * layer's parameters goes to `layer_gradient`. */
int sec_dni_add_layer(sec_graph *graph, const sec_dni_function *function, int64_t steps, void *layer_gradient,
                      sec_layer_window *window, sec_port *h);

#endif
