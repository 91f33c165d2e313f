/* One entry of a suite while it runs: a few commands, one after another, each in a process of its own. */
#ifndef SEC_RUN_NIGHTLY_TASK_H
#define SEC_RUN_NIGHTLY_TASK_H

#include "run/nightly/history.h"
#include "run/nightly/suite.h"

#include <sys/types.h>

/* What all tasks of a run share. The paths are absolute. */
typedef struct {
    const char *program, *folder, *out;
    sec_pool *pool;
} sec_night;

typedef struct {
    const sec_night *night;
    const sec_entry_of_suite *entry;
    const char *folder; /* for its logs and tensors */
    uint64_t seed;
    bool is_seeded, is_done;
    int stage;
    sec_words command; /* the latest */
    const char *logs;  /* its path, less the suffix */
    const char *line;  /* the entry's own command, for a shell */
    pid_t pid;         /* 0 while none runs */
    double start, seconds;
    json_t *own, *latest; /* the reports of the entry's own command, and of the latest */
    /* Once it is done: */
    sec_verdict verdict;
    const json_t *culprit; /* the result of the latest command that decided it, or NULL */
    const char *diagnosis;
    char message[4096];
} sec_task_of_night;

/* Starts the task's next command, or ends the task if there is none. */
void sec_task_advance(sec_task_of_night *task);

/* Looks whether the command has ended or run out of time, and if so goes on. */
void sec_task_poll(sec_task_of_night *task);

/* Kills whatever it is running, and ends it. */
void sec_task_end(sec_task_of_night *task, sec_verdict verdict, const char *diagnosis, const char *format, ...)
    SEC_PRINTF(4);

/* The latest command as a line for a shell in any folder, or `line` so if that is not empty. */
const char *sec_task_replay(const sec_task_of_night *task, const char *line);

/* heat.c: where the failing tensor is wrong, as a small grid; NULL if the files do not tell. */
json_t *sec_task_heat(const sec_task_of_night *task);

#endif
