/* The order in which imported layers are numbered. */
#ifndef SEC_RUN_IMPORT_LAYER_ORDER_H
#define SEC_RUN_IMPORT_LAYER_ORDER_H

#include "run/import/lstm_layer.h"

/* Finds the names of a Keras model's layers, as one text that has each in double quotes, in the model's order. The text
 * lasts as long as the file, and is NULL if the file does not record the order. */
int sec_import_read_layer_names(sec_file *file, const char **layer_names);

/* Sorts layers into the order of `layer_names`, which may be NULL, and where that does not decide by their tensors'
 * names. The forward half of a bidirectional layer comes before its backward half. */
void sec_import_sort_layers(sec_import_layer *layers, int64_t count, const char *layer_names, sec_pool *pool);

#endif
