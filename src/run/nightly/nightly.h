/* The job behind `secant nightly`: runs the entries of a suite, writes their report, and adds them to the history. */
#ifndef SEC_RUN_NIGHTLY_NIGHTLY_H
#define SEC_RUN_NIGHTLY_NIGHTLY_H

#include "core/result.h"
#include "run/nightly/suite.h"

#include <signal.h>

/* The value of `seed` that asks for a random one. */
enum { SEC_RANDOM_SEED = -1 };

typedef struct {
    const char *out; /* the folder for the reports and the history */
    int64_t jobs;    /* how many entries may run at once */
    int64_t seed;    /* from which the entries' seeds are made */
    sec_words only;
    const char *label;
    int64_t keep; /* the runs whose folders stay; 0 for all */
    bool bisect;
    const char *check; /* with `bisect`: the title of the one check that counts; or NULL */

    sec_command_validator validate;
    void (*warn)(const char *line);
    const volatile sig_atomic_t *stop_signal; /* not 0 once the run is to stop */
} sec_nightly_settings;

/* `suite` is a file, or the name of a suite that comes with Secant, or NULL for the quick one. With
 * `bisect`, it fails if the entries tell neither good from bad. */
int sec_run_nightly(const sec_nightly_settings *settings, const char *suite, sec_report *report);

/* Takes the latest report away, for a run that ends without one. It may be called from a signal handler. */
void sec_withdraw_latest_report(const sec_nightly_settings *settings);

#endif
