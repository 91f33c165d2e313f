/* A training run under way, which train.c advances and train_result.c tells of. */
#ifndef SEC_RUN_TRAIN_TRAIN_STATE_H
#define SEC_RUN_TRAIN_TRAIN_STATE_H

#include "run/train/train.h"

#include <limits.h>

typedef struct {
    const sec_train_settings *settings;
    sec_report *report;
    sec_checkpoint checkpoint;
    sec_trainer trainer;
    sec_plugin_set plugins;
    sec_audit audit;
    int64_t first_step, saved_step;
    double seconds;
    bool is_warm;
    sec_likeness shown[2]; /* the sums when progress was last shown */
    int64_t shown_probes;
    char saved[PATH_MAX];
} sec_run;

void sec_run_progress(sec_run *r, bool is_last);

/* Fills the report. The loss and accuracy are those of validation, and `message` may be NULL. */
void sec_run_conclude(sec_run *r, double loss, double accuracy, sec_verdict verdict, const char *message);

#endif
