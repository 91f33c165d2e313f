/* All that one entry does in a night. It runs with tonight's seed, then with each seed that has been kept from an
 * earlier failure, and after a new failure with the seed of the last night on which it passed. */
#ifndef SEC_RUN_NIGHTLY_ATTEMPTS_H
#define SEC_RUN_NIGHTLY_ATTEMPTS_H

#include "run/nightly/entry_run.h"
#include "run/nightly/history.h"

enum { SEC_MOST_KEPT_SEEDS = 4 };

/* It starts with only `history` and the context of `tonight` set. */
typedef struct {
    const sec_history *history;
    sec_entry_state state;
    sec_entry_run tonight;

    sec_entry_run *kept; /* the runs with the kept seeds, as far as they have started */
    int kept_count;
    sec_entry_run *with_good_seed; /* NULL unless it has started */
    sec_entry_run *current;
} sec_attempts;

void sec_attempts_start(sec_attempts *attempts);

/* Ends an entry with a verdict, which may not have started. */
void sec_attempts_end(sec_attempts *attempts, sec_verdict verdict, sec_entry_ending ending, const char *message);

/* Looks whether the present run has ended, and if so starts the next or ends the entry. */
void sec_attempts_poll(sec_attempts *attempts);

/* Returns the run that gives the entry its verdict: tonight's, unless that passes and one with a kept seed does not. */
const sec_entry_run *sec_deciding_run(const sec_attempts *attempts);

/* Returns a new object with the results of the entry's command under their titles. One that fails with a kept seed
 * takes the place of one that passes tonight. */
json_t *sec_attempts_checks(const sec_attempts *attempts);

/* Returns a new array of the seeds to keep: those that still fail, and tonight's if it shows a further failure. */
json_t *sec_attempts_seeds_to_keep(const sec_attempts *attempts);

/* Returns the title of the check whose failure is new in an entry that was failing already; or else NULL. */
const char *sec_newly_failing_check(const sec_history *history, const char *entry_name, json_t *checks);

void sec_attempts_free(sec_attempts *attempts);

#endif
