/* The model: an embedding, stacked LSTM layers and a linear head under cross-entropy. */
#ifndef SEC_TRAIN_MODEL_H
#define SEC_TRAIN_MODEL_H

#include "datasets/dataset.h"
#include "train/graph.h"

enum { SEC_MAX_LAYERS = 32, SEC_MAX_PARAMS = 3 * SEC_MAX_LAYERS + 3 };

typedef struct {
    char name[32];        /* under params/ */
    const char *extent;   /* its shape in the terms of a signature */
    secant_tensor tensor; /* with no data */
    int64_t offset;       /* in the array of all parameters */
    double spread;        /* it starts uniform within this of zero; 0 for standard normal */
} sec_param;

/* All parameters lie in one array, each on a 64-byte boundary, so that one kernel call updates them all. */
typedef struct {
    secant_dtype dtype;
    int64_t symbols, embed, hidden, layers, classes;
    sec_param param[SEC_MAX_PARAMS];
    int params;
    int64_t size;
} sec_model;

/* Lays out the parameters, given the fields above them. */
void sec_model_plan(sec_model *model);

/* The first weights, as PyTorch draws them. */
void sec_model_initialise(const sec_model *model, uint64_t seed, double *weights);

/* The model on a device, for windows of one size. */
typedef struct {
    const sec_model *model;
    int64_t steps, lanes;
    sec_graph graph;
    sec_port ids, targets, mask, logits, loss;                  /* by row, [steps * lanes] */
    sec_port first[SEC_MAX_LAYERS][2], last[SEC_MAX_LAYERS][2]; /* h and c, before and after the window */
} sec_net;

/* `weights` is the array of all parameters on that device. A net is closed even if opening it failed. */
int sec_net_open(sec_net *net, const sec_model *model, sec_device *device, sec_port weights, int64_t steps,
                 int64_t lanes);
void sec_net_close(sec_net *net);

/* Hands the net a window, and clears the state of its fresh lanes. */
int sec_net_feed(sec_net *net, const sec_window *window);

/* Makes the state after this window the one before the next. */
int sec_net_carry(sec_net *net);

#endif
