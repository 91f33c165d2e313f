/* The checkpoints that a training run writes. */
#ifndef SEC_RUN_TRAIN_OUTPUT_H
#define SEC_RUN_TRAIN_OUTPUT_H

#include "train/trainer.h"

#include <limits.h>

/* The latest checkpoint that a run has written. It starts as {0}. */
typedef struct {
    char path[PATH_MAX]; /* empty while there is none */
    int64_t step;
} sec_saved_checkpoint;

/* Fails now, and not after hours of training, if the checkpoints of --out could not be written. */
int sec_check_training_output(sec_trainer *trainer);

/* Writes the checkpoint of the present step to --out, unless there is no --out or that step has been saved. */
int sec_save_training_output(sec_trainer *trainer, sec_saved_checkpoint *latest);

/* Like sec_save_training_output, but with no --out it makes up a name that is not in use, so that no work is lost. */
int sec_save_interrupted_training(sec_trainer *trainer, sec_saved_checkpoint *latest);

#endif
