/* The job behind `secant compare`, which trains one model on two lists of devices, the sides A and B. */
#ifndef SEC_RUN_TRAIN_COMPARE_H
#define SEC_RUN_TRAIN_COMPARE_H

#include "core/result.h"
#include "run/train/training.h"

typedef struct {
    sec_training_flags training;
    bool free; /* the sides train independently, and not in lock step */

    /* Is called after each step. */
    void (*progress)(int64_t step, int64_t steps, bool is_last);
} sec_compare_settings;

/* Fails on a flag of `train` that makes no sense in a comparison. */
int sec_compare_check_flags(const sec_training_flags *flags);

/* Compares the sides, whose lists of devices are in `devices`, and fills in the report. */
int sec_run_compare(const sec_compare_settings *settings, const char *const devices[2], sec_report *report);

#endif
