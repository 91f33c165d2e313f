/* Checkpoints, as secant-files(5) describes them. */
#ifndef SEC_TRAIN_CHECKPOINT_H
#define SEC_TRAIN_CHECKPOINT_H

#include "store/file.h"
#include "train/trainer.h"

typedef struct {
    sec_file file;
    sec_config config;
    sec_model model;
    int64_t step;
    bool is_import; /* it holds LSTM layers only, and no model */
    uint8_t vocabulary[256];
} sec_checkpoint;

int sec_checkpoint_save(sec_trainer *trainer, const char *path);

/* About how many bytes a checkpoint of this trainer takes. */
size_t sec_checkpoint_size(const sec_trainer *trainer);

/* These give SEC_DAMAGED when a checksum does not match. A checkpoint is closed even if opening it failed. */
int sec_checkpoint_open(sec_checkpoint *checkpoint, const char *path);
void sec_checkpoint_close(sec_checkpoint *checkpoint);

/* Holds every tensor against its checksum, not only those that are read. */
int sec_checkpoint_verify(sec_checkpoint *checkpoint);

/* The array of all blocks, which lasts as long as the checkpoint is open. */
int sec_checkpoint_weights(sec_checkpoint *checkpoint, double **weights);

/* Brings a trainer that was opened with the checkpoint's configuration to where that run stood. */
int sec_checkpoint_restore(sec_checkpoint *checkpoint, sec_trainer *trainer);

#endif
