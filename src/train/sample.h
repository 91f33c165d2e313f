/* Generating text from a checkpoint. */
#ifndef SEC_TRAIN_SAMPLE_H
#define SEC_TRAIN_SAMPLE_H

#include "device/device.h"
#include "train/checkpoint.h"

typedef struct {
    /* The model reads this first. If it is empty, it reads a line break, or if it knows none, its first symbol. */
    const char *prime;
    int64_t length; /* of the text to generate, in bytes */
    int64_t seed;
    double temperature; /* 0 takes the likeliest byte */
} sec_sampling;

/* Fills `text` with `length` bytes, and no terminator. Returns SEC_FOUND if the model's output is not finite. */
int sec_sample(sec_checkpoint *checkpoint, sec_device *device, const sec_sampling *sampling, char *text);

#endif
