/* Scores a trainer's model on its validation data. */
#ifndef SEC_TRAIN_VALIDATE_H
#define SEC_TRAIN_VALIDATE_H

#include "train/trainer.h"

typedef struct {
    double loss;     /* in nats per target */
    double accuracy; /* the fraction of targets that were the model's likeliest guess */
} sec_validation;

/* Is called after each window, with the part of the data that is done. */
typedef void (*sec_validation_progress)(double fraction);

/* Synchronizes a trainer, and scores its present weights. Training can go on as if this had not happened. */
int sec_trainer_validate(sec_trainer *trainer, sec_validation_progress progress, sec_validation *validation);

#endif
