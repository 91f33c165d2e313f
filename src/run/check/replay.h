/* The command lines that repeat a failure. */
#ifndef SEC_RUN_CHECK_REPLAY_H
#define SEC_RUN_CHECK_REPLAY_H

#include "run/check/job.h"

enum { SEC_REPLAY_SIZE = 4 * PATH_MAX };

/* Appends a path to a command. One that starts with a hyphen gets "./" before it, or it would be taken for a flag. */
void sec_append_operand(char *text, size_t size, const char *path);

/* Appends a command that runs just this case on the current kernel. */
void sec_append_case_replay(char *text, size_t size, const sec_check_job *job, const sec_case *test_case);

/* Sets the field `replay` to a command that checks the whole of the current target. */
void sec_put_target_replay(sec_result *result, const sec_check_job *job);

#endif
