/* An LSTM layer as it lies in another framework's file. All of these frameworks order the gates i, f, g, o, as Secant
 * does. They differ in their names, in the layout of their matrices, and in how many biases they have. */
#ifndef SEC_RUN_IMPORT_LSTM_LAYER_H
#define SEC_RUN_IMPORT_LSTM_LAYER_H

#include "store/file.h"

enum { SEC_IMPORT_GATE_COUNT = 4, SEC_IMPORT_MAX_BIASES = 2 };

typedef enum { SEC_FROM_PYTORCH, SEC_FROM_KERAS_2, SEC_FROM_KERAS_3 } sec_import_framework;

/* How a weight matrix is stored, for H hidden units and N columns, which are the inputs or again the hidden units. */
typedef enum {
    SEC_WEIGHTS_PYTORCH, /* [4H, N], which is Secant's layout too */
    SEC_WEIGHTS_KERAS,   /* [N, 4H], the transpose */
    SEC_WEIGHTS_CUDNN    /* [N, 4H] too, but each gate's [N, H] block, read row by row, is that gate's [H, N] matrix */
} sec_weight_layout;

typedef struct {
    sec_import_framework framework;
    sec_weight_layout layout;
    int64_t input_size;
    int64_t hidden_size;

    const sec_entry *weight_ih;
    const sec_entry *weight_hh;
    /* Each is [4H], or NULL if it is absent. CuDNNLSTM joins its two biases in one tensor of [8H]. */
    const sec_entry *biases[SEC_IMPORT_MAX_BIASES];

    int64_t model_position; /* rises with the layer's place in the model; 0 if the file does not record that */
} sec_import_layer;

#endif
