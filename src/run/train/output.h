/* The checkpoints that a training run writes. */
#ifndef SEC_RUN_TRAIN_OUTPUT_H
#define SEC_RUN_TRAIN_OUTPUT_H

#include "store/temporary.h"
#include "train/trainer.h"

#include <limits.h>

/* It starts as {0}. */
typedef struct {
    char path[PATH_MAX]; /* of the latest checkpoint that the run has written; empty while there is none */
    int64_t step;
    char warnings[4096]; /* a line for each file that was in the way */
    sec_temporary reservation;
} sec_training_output;

/* Fails now, and not after hours of training, if the checkpoints of --out could not be written, or if another run
 * writes them. */
int sec_open_training_output(sec_trainer *trainer, sec_training_output *output);

void sec_close_training_output(sec_training_output *output);

/* Writes the checkpoint of the present step to --out, unless there is no --out or that step has been saved. */
int sec_save_training_output(sec_trainer *trainer, sec_training_output *output);

/* Like sec_save_training_output, but with no --out it makes up a name that is not in use, so that no work is lost. */
int sec_save_interrupted_training(sec_trainer *trainer, sec_training_output *output);

#endif
