/* Writing imported layers in Secant's layout. */
#ifndef SEC_RUN_IMPORT_CONVERT_H
#define SEC_RUN_IMPORT_CONVERT_H

#include "run/import/lstm_layer.h"

/* Reads the layers from `source`, and writes them to a new file. Layer K becomes the group params/lstmK, which holds
 * weight_ih [4H, I], weight_hh [4H, H] and bias [4H], for I inputs and H hidden units. */
int sec_import_write_layers(sec_file *source, const sec_import_layer *layers, int64_t count, const char *path);

#endif
