/* Drift is how far the weights of two trainers of one model have moved apart. A trainer whose weights were nudged by
 * one unit in the last place shows how much drift comes from rounding alone. */
#ifndef SEC_TRAIN_DRIFT_H
#define SEC_TRAIN_DRIFT_H

#include "train/trainer.h"

/* Gives the distance between the weights of two synchronized trainers, relative to the norm of those of `a`. */
int sec_trainer_drift(sec_trainer *a, sec_trainer *b, double *drift);

/* Moves each weight that is not zero by one unit in the last place, up or down at random. */
int sec_trainer_nudge_weights(sec_trainer *trainer);

#endif
