/* The report of a training run that has ended. */
#ifndef SEC_RUN_TRAIN_TRAIN_RESULT_H
#define SEC_RUN_TRAIN_TRAIN_RESULT_H

#include "core/result.h"
#include "run/train/loss_plot.h"
#include "run/train/training.h"
#include "train/validate.h"

/* The steps that a run's speed is measured over. */
typedef struct {
    int64_t steps;
    double seconds;
} sec_timed_steps;

/* Returns the speed of some steps, or 0 if no time has passed. */
double sec_steps_per_second(sec_timed_steps timed);

typedef struct {
    const sec_training_flags *flags;
    sec_trainer *trainer;
    const sec_audit *audit; /* of the steps that were verified; NULL without --verify-every */
    bool has_profile;
    sec_timed_steps profiled;  /* if the profile ended before the steps of `timed`; otherwise none */
    const sec_loss_plot *plot; /* or NULL */

    sec_verdict verdict;
    const char *message;       /* why the verdict is no pass; otherwise NULL */
    sec_validation validation; /* NaN if the run did not get that far */
    sec_timed_steps timed;
    const char *checkpoint; /* the latest that was written; empty if there is none */
    const char *warnings;   /* about the files that it replaced; or empty */
} sec_training_outcome;

/* Fills a report with a run's summary and results. */
int sec_report_training(sec_report *report, const sec_training_outcome *outcome);

#endif
