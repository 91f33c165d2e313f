/* The job behind `secant train`. */
#ifndef SEC_RUN_TRAIN_H
#define SEC_RUN_TRAIN_H

#include "core/result.h"
#include "train/trainer.h"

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
    sec_config config;
    uint64_t given; /* a bit for each of sec_config_options that the user set */
    const char *resume;
    bool profile;
    const volatile sig_atomic_t *stop;              /* a signal's number, once one has come */
    void (*listen)(bool on);                        /* signals set `stop` only while there is something to save */
    bool (*progress)(const sec_progress *progress); /* returns whether it was shown */
    sec_ranks ranks;
} sec_train_settings;

int sec_run_train(const sec_train_settings *settings, sec_report *report);

#endif
