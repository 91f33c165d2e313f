#include "run/nightly/schedule.h"

#include "core/text.h"

#include <string.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 5000 };

static const sec_suite_entry *entry_of(const sec_attempts *attempts) {
    return attempts->tonight.context.entry;
}

static bool have_same_build(const sec_suite_entry *a, const sec_suite_entry *b) {
    if (a->build.count == 0 || a->build.count != b->build.count) return false;

    for (int k = 0; k < a->build.count; k++)
        if (strcmp(a->build.item[k], b->build.item[k]) != 0) return false;
    return true;
}

/* One build serves all entries with the same, so that none rewrites a library while another has it loaded. Returns
 * whether an entry has to wait for that. */
static bool waits_for_build(const sec_schedule *schedule, sec_attempts *own) {
    for (const sec_attempts *other = schedule->entries; other < schedule->entries + schedule->count; other++) {
        if (other->state == SEC_ENTRY_WAITING || !have_same_build(entry_of(own), entry_of(other))) continue;

        if (other->tonight.phase > SEC_PHASE_BUILD)
            own->tonight.context.is_built = true;
        else if (other->state == SEC_ENTRY_RUNNING)
            return true;
    }
    return false;
}

/* Starts an entry once all those in its key `after` are done. If one of them did not pass, ends it instead, so that it
 * does not run on what that one left behind. */
static void start_if_ready(const sec_schedule *schedule, sec_attempts *own) {
    const sec_suite_entry *entry = entry_of(own);
    const sec_attempts *failed = NULL;
    for (const sec_attempts *earlier = schedule->entries; earlier < own; earlier++) {
        if (!sec_comes_after(entry, entry_of(earlier))) continue;
        if (earlier->state != SEC_ENTRY_DONE) return;
        if (!failed && earlier->tonight.verdict != SEC_PASS) failed = earlier;
    }

    if (failed) {
        char message[SEC_MESSAGE_SIZE];
        SEC_PRINT(message, "it comes after %s, which did not pass", entry_of(failed)->name);
        sec_attempts_end(own, entry->requires.count > 0 ? SEC_FINDING : SEC_SKIP, SEC_ENDED_BY_ERROR, message);
    } else if (!waits_for_build(schedule, own)) {
        sec_attempts_start(own);
    }
}

/* Polls the entries that are running, or ends all that are not done if a signal has come. Returns how many still run.
 */
static int64_t poll_entries(const sec_schedule *schedule, int64_t first) {
    int64_t running = 0;
    for (int64_t k = first; k < schedule->count; k++) {
        sec_attempts *entry = &schedule->entries[k];
        if (*schedule->stop_signal && entry->state != SEC_ENTRY_DONE)
            sec_attempts_end(entry, SEC_INCONCLUSIVE, SEC_ENDED_BY_INTERRUPT, "the run was interrupted");

        if (entry->state == SEC_ENTRY_RUNNING) sec_attempts_poll(entry);
        if (entry->state == SEC_ENTRY_RUNNING) running++;
    }
    return running;
}

/* Starts entries that are ready, as far as --jobs allows beside those `running`. Returns how many run then. */
static int64_t start_entries(const sec_schedule *schedule, int64_t first, int64_t running) {
    for (int64_t k = first; k < schedule->count && running < schedule->jobs; k++) {
        sec_attempts *entry = &schedule->entries[k];
        if (entry->state != SEC_ENTRY_WAITING) continue;

        start_if_ready(schedule, entry);
        if (entry->state == SEC_ENTRY_RUNNING) running++;
    }
    return running;
}

void sec_run_schedule(const sec_schedule *schedule) {
    int64_t reported = 0;
    while (reported < schedule->count) {
        const int64_t still_running = poll_entries(schedule, reported);
        const int64_t running = start_entries(schedule, reported, still_running);

        for (; reported < schedule->count && schedule->entries[reported].state == SEC_ENTRY_DONE; reported++)
            schedule->on_done(schedule->context, &schedule->entries[reported]);
        if (running > 0) usleep(POLL_MICROSECONDS);
    }
}
