/* Compares an entry with its own past. What the history keeps of one entry in one run is called a record. It has the
 * keys `verdict` and `seconds`, `loss` for training, and `shares`: the bound fraction of each check that passed.
 * `checks` has the verdict of each kernel or test, and `kept` the seeds with which the entry is to run again. */
#ifndef SEC_RUN_NIGHTLY_TREND_H
#define SEC_RUN_NIGHTLY_TREND_H

#include "run/nightly/history.h"

/* How an entry's verdict compares with its earlier ones. Runs that skipped the entry do not count. */
typedef enum {
    SEC_CHANGE_NONE, /* it passes as before, or was skipped */
    SEC_CHANGE_NEW,
    SEC_CHANGE_STILL_FAILING,
    SEC_CHANGE_FLAKY,
    SEC_CHANGE_FIXED,
    SEC_CHANGE_COUNT
} sec_change;

/* Returns the word for a change in JSON. */
const char *sec_change_name(sec_change change);

/* Returns the words for a change in text for people. */
const char *sec_change_description(sec_change change);

/* Returns a run's record of the entry with that name, or NULL. `run` may be NULL. */
const json_t *sec_record_in(const json_t *run, const char *name);

/* Returns the entry's record from the latest run that did not skip it, or NULL. */
const json_t *sec_latest_record(const sec_history *history, const char *name);

/* Returns how `record`, which is this run's, differs from the earlier records of the entry with that name. Here and
 * below, `check` is the title of one of the entry's checks, or NULL for the whole entry. */
sec_change sec_trend_change(const sec_history *history, const char *name, const char *check, const json_t *record);

/* Runs of the history. */
typedef struct {
    const json_t *last_good; /* NULL if there is none */
    const json_t *first_bad; /* after that; NULL if there is none yet */

    const json_t *last_due_to_seed; /* the latest bad run that passed with the good one's seed; or NULL */
    const json_t *first_past_seed;  /* the bad run after that; NULL if there is none yet */
} sec_turning_point;

sec_turning_point sec_find_turning_point(const sec_history *history, const char *name, const char *check);

/* Returns a new array with a check's verdicts in its latest runs, oldest first, and ending with that of `record`. */
json_t *sec_check_verdicts(const sec_history *history, const char *name, const char *check, const json_t *record);

/* Returns a new array with a point for each run that had the entry, oldest first, and ending with `record`. */
json_t *sec_trend_points(const sec_history *history, const char *name, const json_t *record);

/* Returns the title of a check that failed the last time, and that `record` has skipped or lacks; or NULL. */
const char *sec_unjudged_failure(const sec_history *history, const char *name, const json_t *record);

/* Appends a line to `warnings` for each check whose bound fraction has jumped, and one if the entry or a failing check
 * used to run and was skipped this time. */
void sec_trend_append_warnings(const sec_history *history, const char *name, const json_t *record, char *warnings,
                               size_t size);

#endif
