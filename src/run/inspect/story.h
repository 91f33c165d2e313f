/* What `scan` says of several checkpoints: their order, how their values moved, and which to go back to. */
#ifndef SEC_RUN_INSPECT_STORY_H
#define SEC_RUN_INSPECT_STORY_H

#include "core/result.h"
#include "run/inspect/history.h"

#include <stdio.h>

/* Prints lines for the summary, each after a line break, and puts the same into the fields of `top`. The checkpoints
 * must have been sorted. */
int sec_tell_story(const sec_history_of_run *history, FILE *out, sec_result *top);

#endif
