/* The history of nightly runs: a line of JSON for each, as secant-files(5) describes it. Lines are only ever appended,
 * whole and under a lock, so a run that is killed can leave at worst a last line that is cut short. */
#ifndef SEC_RUN_NIGHTLY_HISTORY_H
#define SEC_RUN_NIGHTLY_HISTORY_H

#include "core/result.h"

#include <jansson.h>

enum { SEC_HISTORY_FORMAT = 1 };

/* The latest runs, oldest first, for the caller to release. Lines that cannot be read are counted. */
int sec_history_read(const char *path, json_t **runs, int64_t *damaged);

/* Takes the lock, and holds it in `descriptor` until the caller closes that. */
int sec_history_append(const char *path, const json_t *run, int *descriptor);

/* Gives an entry's result its `change` and its `trend`, and appends any warning that the past calls for. `now` is the
 * entry as the history will keep it. */
void sec_history_judge(const json_t *runs, const char *name, const json_t *now, sec_result *result, char *warning,
                       size_t size);

/* A field that holds a JSON value. */
void sec_put_value(sec_result *result, const char *key, const json_t *value);

/* The text under a key, or "". */
const char *sec_json_text(const json_t *object, const char *key);

#endif
