/* The job behind `secant import`. */
#ifndef SEC_RUN_IMPORT_IMPORT_H
#define SEC_RUN_IMPORT_IMPORT_H

#include "core/result.h"
#include "store/file.h"

typedef struct {
    sec_read_options read;
    const char *out; /* the path of the file to write */
} sec_import_settings;

/* Writes the LSTM layers of a Keras or PyTorch file to a new file in Secant's layout, and adds a result for each. */
int sec_run_import(const sec_import_settings *settings, const char *path, sec_report *report);

#endif
