/* Generating text from a checkpoint. */
#ifndef SEC_TRAIN_SAMPLE_H
#define SEC_TRAIN_SAMPLE_H

#include "train/checkpoint.h"

typedef struct {
    const char *prime; /* read first; if it is empty, a line break or else the first symbol is */
    int64_t length, seed;
    double temperature; /* 0 takes the likeliest byte */
} sec_sampling;

/* Fills in `length` bytes. */
int sec_sample(sec_checkpoint *checkpoint, sec_device *device, const sec_sampling *sampling, char *text);

#endif
