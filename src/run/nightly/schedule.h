/* Runs the entries of a night, several at once, each when what it waits for is done. */
#ifndef SEC_RUN_NIGHTLY_SCHEDULE_H
#define SEC_RUN_NIGHTLY_SCHEDULE_H

#include "run/nightly/attempts.h"

#include <signal.h>

typedef struct {
    sec_attempts *entries;
    int64_t count;
    int64_t jobs; /* how many may run at once */
    const volatile sig_atomic_t *stop_signal;

    /* Is called with each entry in the order of the suite, whichever ended first. */
    void (*on_done)(void *context, const sec_attempts *entry);
    void *context;
} sec_schedule;

void sec_run_schedule(const sec_schedule *schedule);

#endif
