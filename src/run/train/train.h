/* The job behind `secant train`. */
#ifndef SEC_RUN_TRAIN_TRAIN_H
#define SEC_RUN_TRAIN_TRAIN_H

#include "run/train/training.h"

#include <signal.h>

typedef struct {
    int64_t step, steps;
    double loss, steps_per_second, targets_per_second;
    bool is_last;
    int64_t solved; /* -1 with no curriculum */
    int64_t probes; /* since progress was last shown, and their means: */
    sec_likeness used, truncated;
} sec_progress;

typedef struct {
    sec_training_flags training;
    int64_t verify_every;
    bool profile;
    const volatile sig_atomic_t *stop;              /* a signal's number, once one has come */
    void (*listen)(bool on);                        /* signals set `stop` only while there is something to save */
    bool (*progress)(const sec_progress *progress); /* returns whether it was shown */
    sec_ranks ranks;
} sec_train_settings;

int sec_run_train(const sec_train_settings *settings, sec_report *report);

#endif
