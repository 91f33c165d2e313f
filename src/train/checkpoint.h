/* Reading a checkpoint, which secant-files(5) describes. save_restore.h writes one, and restores a trainer from one.
 * The functions that read return SEC_DAMAGED if a checksum does not match. */
#ifndef SEC_TRAIN_CHECKPOINT_H
#define SEC_TRAIN_CHECKPOINT_H

#include "store/file.h"
#include "train/model/model.h"

/* The symbols of the task `text` are bytes. */
enum { SEC_MAX_TEXT_SYMBOLS = 256 };

typedef struct {
    sec_file file;
    sec_config config;
    sec_model model;
    int64_t step;          /* the number of steps that had been taken */
    int64_t rows_left_out; /* of the stored embedding, from the model */
    bool is_import;        /* it holds imported LSTM layers and no model, which is why opening it has failed */
    uint8_t vocabulary[SEC_MAX_TEXT_SYMBOLS]; /* the byte of each symbol, if the task is `text` */
} sec_checkpoint;

/* Reads a checkpoint's configuration, and lays out its model. The checkpoint must stay at its address, and is to be
 * closed even if this fails. */
int sec_checkpoint_open(sec_checkpoint *checkpoint, const char *path);

/* Releases a checkpoint. Does nothing to one that is all zero. */
void sec_checkpoint_close(sec_checkpoint *checkpoint);

/* Gives an attribute of the file's root, which lasts as long as the checkpoint is open. Fails if it is missing. */
int sec_checkpoint_attribute(sec_checkpoint *checkpoint, const char *name, const char **value);

/* Reads a stored tensor into a contiguous host tensor, whose dtype and shape it must have. */
int sec_checkpoint_read(sec_checkpoint *checkpoint, const char *name, secant_tensor tensor);

/* Reads a stored tensor as doubles. It must have the dtype and the shape of `stored`, whose data is not used. If
 * `values` is NULL, the tensor is only checked. */
int sec_checkpoint_read_doubles(sec_checkpoint *checkpoint, const char *name, secant_tensor stored, double *values);

/* Checks every tensor against its checksum, including those that nothing else reads. */
int sec_checkpoint_verify(sec_checkpoint *checkpoint);

/* Leaves the model only the first rows of its embedding. */
void sec_checkpoint_cut_embedding(sec_checkpoint *checkpoint, int64_t most_rows);

/* Gives the weights of all parameter groups in one array, which lasts as long as the checkpoint is open. */
int sec_checkpoint_weights(sec_checkpoint *checkpoint, double **weights);

#endif
