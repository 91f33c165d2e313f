/* Puts the checkpoints of a run in order, by the steps and epochs that they record or that their names give. */
#ifndef SEC_RUN_INSPECT_STEPS_H
#define SEC_RUN_INSPECT_STEPS_H

#include "run/inspect/history.h"

/* Reads the step and the epoch that a checkpoint records, in attributes or in a file beside it. */
int sec_read_recorded_step(sec_scanned_checkpoint *checkpoint, sec_file *file);

/* Sorts the checkpoints from the earliest to the latest, and gives each its `time`. There must be some. */
void sec_sort_checkpoints(sec_history_of_run *history);

static inline bool sec_is_known_time(sec_training_time time) {
    return time.epoch != SEC_UNKNOWN_COUNT || time.step != SEC_UNKNOWN_COUNT;
}

/* Files of one step, such as a model's and its optimiser's or those of several ranks, are good or bad together. */
bool sec_are_of_one_step(const sec_scanned_checkpoint *a, const sec_scanned_checkpoint *b);

#endif
