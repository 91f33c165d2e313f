/* The job behind `secant nightly`. */
#ifndef SEC_RUN_NIGHTLY_NIGHTLY_H
#define SEC_RUN_NIGHTLY_NIGHTLY_H

#include "run/nightly/task.h"

#include <signal.h>

typedef struct {
    const char *out;
    int64_t jobs, seed; /* a seed of -1 is a fresh one */
    sec_vet vet;
    const volatile sig_atomic_t *stop;
    int (*publish)(sec_report *report, const char *folder); /* writes the report's files there */
} sec_nightly_settings;

/* `suite` is a file, or the name of a suite that comes with Secant. */
int sec_run_nightly(const sec_nightly_settings *settings, const char *suite, sec_report *report);

/* outcome.c: adds a task's result, and gives the entry for the history. */
json_t *sec_task_report(const sec_task_of_night *task, const json_t *history, sec_report *report);

/* machine.c: the versions of what this run is made of. */
void sec_put_machine(sec_result *result);

#endif
