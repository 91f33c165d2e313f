/* A trainer as a command opens it: from flags or a checkpoint, with the user's plug-ins. */
#ifndef SEC_RUN_TRAIN_TRAINING_H
#define SEC_RUN_TRAIN_TRAINING_H

#include "core/result.h"
#include "train/instrument/audit.h"
#include "train/checkpoint.h"

/* The flags that `train` and `compare` share. */
typedef struct {
    sec_config config;
    uint64_t given; /* a bit for each of sec_config_options that the user set */
    const char *resume, *save;
    const char *program, *command; /* how the command was called, and all of it, for replays */
    sec_words plugins, compiler_flags;
} sec_training_flags;

/* The configuration that the flags ask for. With --resume this opens the checkpoint, which the caller closes. */
int sec_training_config(const sec_training_flags *flags, sec_checkpoint *checkpoint, sec_config *config,
                        sec_pool *pool);

/* Compiles and loads the plug-ins. */
int sec_training_plugins(const sec_training_flags *flags, sec_plugin_set *overlay);

/* At most a few hundred means of a series, as a JSON list of [step, value]. */
void sec_put_curve(sec_result *result, const char *key, const double *values, int64_t first_step, int64_t count);

/* incident.c. The first gives a result the incident's fields, and saves the call's tensors. */
void sec_put_incident(const sec_training_flags *flags, const sec_trainer *t, const sec_incident *found,
                      const char *lead, sec_result *result);

/* Adds the result for a plug-in's call that is taking the process down. */
void sec_add_crash(sec_report *report, const sec_plugin_call *call, const char *message, const char *replay);

/* Adds a result for each kernel that an audit judged. */
void sec_add_tallies(sec_report *report, const sec_audit *audit, const sec_device *device, const char *devices);

#endif
