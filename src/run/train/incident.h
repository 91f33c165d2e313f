/* Reports what went wrong in a training step. */
#ifndef SEC_RUN_TRAIN_INCIDENT_H
#define SEC_RUN_TRAIN_INCIDENT_H

#include "core/result.h"
#include "run/train/training.h"
#include "train/trainer.h"

/* Gives a result the fields for a trainer's latest SEC_FOUND: a diagnosis, and a command that replays it. If the
 * trainer has an incident, this also describes the call, under the line `heading` unless that is NULL, in place of any
 * message so far, and saves the call's tensors. */
void sec_put_training_fault(sec_result *result, const sec_training_flags *flags, const sec_trainer *trainer,
                            const char *heading);

/* Adds the result for a plug-in's call that is taking the process down. */
void sec_add_crash(sec_report *report, const sec_plugin_call *call, const char *message, const char *replay);

#endif
