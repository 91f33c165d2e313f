/* The history of nightly runs: a line of JSON for each, as secant-files(5) describes it. Lines are only ever appended,
 * whole and under a lock, so a run that is killed can leave at worst a last line that is cut short. */
#ifndef SEC_RUN_NIGHTLY_HISTORY_H
#define SEC_RUN_NIGHTLY_HISTORY_H

#include <jansson.h>
#include <stdint.h>

typedef struct {
    const char *path;
    json_t *runs;          /* an array of the latest runs, oldest first */
    int64_t damaged_lines; /* those that could not be read, and were ignored */
    int lock_fd;           /* holds the file's lock once a run has been appended; -1 until then */
} sec_history;

/* Reads the latest runs. A file that does not exist is an empty history. A history must be closed even if opening it
 * failed. */
int sec_history_open(sec_history *history, const char *path);

/* Returns a new run, whose object `entries` is to get a record for each entry, under its name. */
json_t *sec_history_new_run(const char *run_name, uint64_t seed);

/* Appends a run to the file. The file stays locked until the history is closed, so that the caller can write its report
 * before another run does. */
int sec_history_append(sec_history *history, const json_t *run);

/* Releases a history and its lock. Does nothing to one that is zeroed. */
void sec_history_close(sec_history *history);

#endif
