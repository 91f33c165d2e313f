/* Finding the LSTM layers among the tensors of another framework's file. */
#ifndef SEC_RUN_IMPORT_FIND_LAYERS_H
#define SEC_RUN_IMPORT_FIND_LAYERS_H

#include "run/import/lstm_layer.h"

/* Starts as {0}. The caller frees `layers`, even after a failure. */
typedef struct {
    sec_import_layer *layers;
    int64_t count;
} sec_import_layer_list;

/* Lists the LSTM layers of a file in the order of the model. Fails if there is none, if one is incomplete, or if any
 * part of the file cannot be read. */
int sec_import_find_layers(sec_file *file, sec_import_layer_list *list);

#endif
