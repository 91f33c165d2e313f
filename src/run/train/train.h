/* The job behind `secant train`. */
#ifndef SEC_RUN_TRAIN_TRAIN_H
#define SEC_RUN_TRAIN_TRAIN_H

#include "core/result.h"
#include "run/train/training.h"
#include "train/validate.h"

#include <signal.h>

/* How a run stands after a step. */
typedef struct {
    int64_t step;  /* the number of steps taken */
    int64_t steps; /* the number to take */
    bool is_last;  /* no step will follow */

    double loss; /* the mean of the latest steps */
    double steps_per_second;
    double targets_per_second;

    bool has_curriculum;
    int64_t solved_length;
    sec_fidelity fidelity; /* the means of the probes since progress was last shown */
} sec_progress;

typedef struct {
    sec_training_flags training;
    int64_t verify_every; /* 0 to verify no step */
    bool profile;
    bool plot;
    sec_words plot_with;
    sec_ranks ranks;

    /* The number of the signal that has asked the run to stop, or 0. */
    const volatile sig_atomic_t *stop;

    /* Says whether signals are to set `stop` and not end the process, as they are while there is something to save. */
    void (*listen)(bool on);

    /* Is called after each step, on rank 0. Returns whether it showed the progress. */
    bool (*progress)(const sec_progress *progress);

    sec_validation_progress validation_progress;
    void (*warn)(const char *line);
} sec_train_settings;

/* Trains, saves and validates a model, and fills in the report. A fault in training is a result, not a failure. */
int sec_run_train(const sec_train_settings *settings, sec_report *report);

#endif
