/* The job behind `secant scan`. */
#ifndef SEC_RUN_INSPECT_SCAN_H
#define SEC_RUN_INSPECT_SCAN_H

#include "core/option.h"
#include "core/result.h"
#include "store/file.h"

typedef struct {
    sec_read_options read;
    sec_words allow_inf;      /* globs of the tensors that may hold infinities of either sign */
    sec_words allow_neginf;   /* globs of those that may hold -Inf */
    bool prints_every_result; /* as it is added, and not only those that fail or warn */
} sec_scan_settings;

/* Adds a result for each tensor of each file or folder, which fails on a NaN, an Inf or a wrong checksum. A file that
 * cannot be opened makes the report an error, and the other files are still scanned. */
int sec_run_scan(const sec_scan_settings *settings, const sec_words *paths, sec_report *report);

#endif
