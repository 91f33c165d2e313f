/* The job behind `secant compare`. */
#ifndef SEC_RUN_TRAIN_COMPARE_H
#define SEC_RUN_TRAIN_COMPARE_H

#include "run/train/training.h"

typedef struct {
    sec_training_flags training;
    bool free;
    void (*progress)(int64_t step, int64_t steps, bool is_last);
} sec_compare_settings;

/* Fails on a flag of `train` that makes no sense here. */
int sec_compare_check_flags(const sec_training_flags *flags);

int sec_run_compare(const sec_compare_settings *settings, const char *const devices[2], sec_report *report);

/* drift.c: the distance between two trainers' weights, relative to their size. */
int sec_drift(sec_trainer *a, sec_trainer *b, double *drift);

/* Moves each weight by one unit in the last place, up or down. */
int sec_nudge_weights(sec_trainer *trainer);

/* Appends a chart of the two series, on a logarithmic scale. */
void sec_append_drift_chart(char *text, size_t size, const double *drift, const double *nudged, int64_t first_step,
                            int64_t count);

#endif
