/* The job behind `secant import`: other frameworks' LSTM layers, in our layout. */
#ifndef SEC_RUN_IMPORT_IMPORT_H
#define SEC_RUN_IMPORT_IMPORT_H

#include "core/result.h"
#include "store/file.h"

typedef struct {
    sec_read_options read;
    const char *out;
} sec_import_settings;

int sec_run_import(const sec_import_settings *settings, const char *path, sec_report *report);

#endif
