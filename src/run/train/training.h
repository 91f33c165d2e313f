/* What `secant train` and `secant compare` share: their flags, and the configuration and plug-ins that these ask
 * for. */
#ifndef SEC_RUN_TRAIN_TRAINING_H
#define SEC_RUN_TRAIN_TRAINING_H

#include "train/checkpoint.h"
#include "train/instrument/plugin_set.h"

typedef struct {
    sec_config config;
    uint64_t given;     /* bit k is set if the user gave option k of sec_config_options */
    const char *resume; /* the checkpoint to go on from, or NULL */
    const char *save;   /* the file for the tensors of a failing call, or NULL */
    sec_words plugins;
    sec_words compiler_flags;

    /* For replays. */
    const char *program; /* how secant was called */
    const char *command; /* the whole command line */
} sec_training_flags;

/* Gives the configuration that the flags ask for. With --resume it opens the checkpoint, which the caller closes. */
int sec_training_config(const sec_training_flags *flags, sec_checkpoint *checkpoint, sec_config *config,
                        sec_pool *pool);

/* Loads the plug-ins into a set, and first compiles those that are source files. */
int sec_training_plugins(const sec_training_flags *flags, sec_plugin_set *plugins);

#endif
