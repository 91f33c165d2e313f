/* The flags that `train` and `compare` share, beside those of the model's configuration. */
#ifndef SEC_CLI_TRAINING_FLAGS_H
#define SEC_CLI_TRAINING_FLAGS_H

#include "cli/command.h"
#include "run/train/training.h"

/* These fill a sec_training_flags. */
extern const sec_option sec_training_options[];

/* Sets the fields of `training` that come from the command line as a whole. The command's first table of flags must be
 * sec_config_options. */
void sec_complete_training_flags(sec_training_flags *training, const sec_invocation *invocation);

#endif
