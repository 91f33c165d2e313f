/* Says of a failure since when it has been there, whether the code or the seed brought it, and how to find its commit.
 */
#ifndef SEC_RUN_NIGHTLY_BLAME_H
#define SEC_RUN_NIGHTLY_BLAME_H

#include "run/nightly/attempts.h"
#include "run/nightly/repository.h"

/* For --check: the entry is bad if it cannot be built or run, and otherwise good. */
#define SEC_CHECK_THAT_IT_RUNS "runs"

/* What all entries of one night share. */
typedef struct {
    json_t *run; /* as it will stand in the history */
    const sec_repository *repository;
    const char *suite_path; /* absolute */
} sec_night;

/* Sets the fields `last_good`, `first_bad`, `cause`, `since` and `bisect`, as far as they are known. `check` is the
 * title of the check that is meant, or NULL for the whole entry. */
void sec_put_blame(sec_result *result, const sec_attempts *attempts, const char *check, const sec_night *night);

#endif
