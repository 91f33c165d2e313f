/* Saves all that decides a trainer's further steps as a checkpoint, and restores it from one. */
#ifndef SEC_TRAIN_SAVE_RESTORE_H
#define SEC_TRAIN_SAVE_RESTORE_H

#include "train/checkpoint.h"
#include "train/trainer.h"

/* Synchronizes a trainer, and replaces the file at `path` with its checkpoint. Every rank must call this, and rank 0
 * writes. Returns SEC_FOUND, and writes nothing, if a value is not finite. */
int sec_trainer_save(sec_trainer *trainer, const char *path);

/* Returns about how many bytes a checkpoint of this trainer takes. */
size_t sec_trainer_checkpoint_size(sec_trainer *trainer);

/* Brings a trainer that was just opened, with the checkpoint's configuration, to where that run stood. */
int sec_trainer_restore(sec_trainer *trainer, sec_checkpoint *checkpoint);

#endif
