/* A clock for measuring durations. */
#ifndef SEC_CORE_CLOCK_H
#define SEC_CORE_CLOCK_H

#include <time.h>

/* Returns the seconds since some fixed moment. It never goes back. */
static inline double sec_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
