/* What `secant show` prints for a checkpoint when no tensor is named. */
#ifndef SEC_RUN_INSPECT_SHOW_CHECKPOINT_H
#define SEC_RUN_INSPECT_SHOW_CHECKPOINT_H

#include "core/result.h"
#include "store/file.h"

#include <stdio.h>

/* Finds out whether a file is a checkpoint of a training run: one of Secant's, with a history of the loss. */
int sec_is_checkpoint_of_run(sec_file *file, bool *is_checkpoint);

/* Prints the step, the configuration and the loss curve of such a checkpoint, and a warning if it is damaged. */
int sec_show_checkpoint(const char *path, FILE *out, sec_report *report);

#endif
