/* Sets up a nightly run, schedules its entries, and publishes the outcome. */
#include "run/nightly/nightly.h"

#include "core/random.h"
#include "core/text.h"
#include "device/module.h"
#include "run/common/json.h"
#include "run/nightly/entry_report.h"
#include "run/nightly/machine.h"
#include "run/nightly/output.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    POLL_MICROSECONDS = 5000,
    SEED_LIMIT = 1000000000, /* seeds are kept below this, so that they are easy to type */
    DEVICE_LIST_TIMEOUT_SECONDS = 60
};

typedef struct {
    const sec_nightly_settings *settings;
    sec_report *report; /* its pool holds the texts and the array below */
    sec_suite suite;
    sec_history history;

    char program[PATH_MAX];
    char out_folder[PATH_MAX]; /* the absolute path of settings->out */
    const char *run_name;
    const char *run_folder;
    uint64_t seed;

    sec_entry_run *runs; /* one for each entry of the suite */
    int64_t reported;    /* how many of them, from the first, have been added to the report */
    json_t *records;     /* for the history, by the entry's name */
    int change_count[SEC_CHANGE_COUNT];
} nightly_job;

/* Gives the path of the suite that the user means. A plain word that is not a file may name an installed suite. */
static int locate_suite(const char *operand, sec_pool *pool, const char **path) {
    *path = operand;
    const bool is_path = operand && (strpbrk(operand, "./") || access(operand, F_OK) == 0);
    if (is_path) return 0;

    char file[64];
    char installed[PATH_MAX];
    SEC_PRINT(file, "suites/%s.ini", operand ? operand : "quick");
    if (sec_find_installed(file, false, installed, sizeof installed)) *path = sec_pool_print(pool, "%s", installed);

    return *path ? 0 : SEC_FAIL("the quick suite is not installed; name a SUITE");
}

/* Makes the output folder if need be, reads the history in it, and makes the folder of this run. */
static int open_output(nightly_job *job) {
    sec_pool *pool = &job->report->pool;
    const char *out = job->settings->out;

    char runs_folder[PATH_MAX];
    SEC_PRINT(runs_folder, "%s/runs", out);
    SEC_TRY(sec_make_folders(runs_folder));
    if (!realpath(out, job->out_folder) || !realpath("/proc/self/exe", job->program))
        return SEC_FAIL("cannot use %s: %s", out, strerror(errno));

    const char *history_path = sec_pool_print(pool, "%s/history.jsonl", job->out_folder);
    if (!history_path) return SEC_FAILED;
    SEC_TRY(sec_history_open(&job->history, history_path));

    return sec_make_run_folder(job->out_folder, pool, &job->run_name, &job->run_folder);
}

static uint64_t choose_seed(const sec_nightly_settings *settings) {
    if (settings->seed != SEC_RANDOM_SEED) return (uint64_t)settings->seed;

    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, 0) <= 0) seed = (uint64_t)time(NULL);
    return seed % SEED_LIMIT;
}

/* Returns an entry's seed. It depends on the name and not the position, so that --seed repeats it even in a suite that
 * has changed. */
static uint64_t entry_seed(uint64_t run_seed, const char *name) {
    return sec_hash(run_seed, XXH3_64bits(name, strlen(name))) % SEED_LIMIT;
}

/* Sets up the run of an entry, and makes its folder, which is named NUMBER-NAME. */
static int prepare_entry(nightly_job *job, const sec_suite_entry *entry, int64_t number, sec_entry_run *run) {
    sec_pool *pool = &job->report->pool;

    char safe_name[48];
    SEC_PRINT(safe_name, "%s", entry->name);
    for (char *c = safe_name; *c; c++)
        if (!isalnum((unsigned char)*c)) *c = '-';

    const char *folder = sec_pool_print(pool, "%s/%02" PRId64 "-%s", job->run_folder, number, safe_name);
    if (!folder) return SEC_FAILED;

    run->context = (sec_entry_context){
        .entry = entry,
        .program = job->program,
        .suite_folder = job->suite.folder,
        .run_folder = job->run_folder,
        .entry_folder = folder,
        .seed = entry_seed(job->seed, entry->name),
        .pool = pool,
    };
    return sec_make_folders(folder);
}

static int prepare_entries(nightly_job *job) {
    job->runs = SEC_NEW(&job->report->pool, sec_entry_run, job->suite.entries);
    if (!job->runs) return SEC_FAILED;

    for (int64_t k = 0; k < job->suite.entries; k++)
        SEC_TRY(prepare_entry(job, &job->suite.entry[k], k + 1, &job->runs[k]));
    return 0;
}

/* Sets the report's field `devices`. They are listed by another process, since a broken driver may hang it. */
static int put_devices(nightly_job *job) {
    const char *command[] = {"devices"};
    const sec_suite_entry entry = {
        .name = "devices",
        .run = {.item = command, .count = SEC_COUNT(command)},
        .timeout = DEVICE_LIST_TIMEOUT_SECONDS,
    };
    sec_entry_run run = {0};
    SEC_TRY(prepare_entry(job, &entry, 0, &run));

    sec_entry_run_start(&run);
    while (run.state == SEC_ENTRY_RUNNING) {
        usleep(POLL_MICROSECONDS);
        sec_entry_run_poll(&run);
    }

    sec_put_json_value(&job->report->top, "devices", json_object_get(run.main_report, "results"));
    sec_entry_run_free(&run);
    return 0;
}

/* Sets the fields of the report that say what ran, and on which machine. */
static int describe_run(nightly_job *job) {
    sec_result *top = &job->report->top;
    sec_put_text(top, "suite", "%s", job->suite.path);
    sec_put_text(top, "run", "%s", job->run_name);
    sec_put_unsigned(top, "seed", job->seed);
    sec_put_machine(top);
    return put_devices(job);
}

static const sec_entry_run *run_named(const nightly_job *job, const char *name) {
    return &job->runs[sec_suite_find(&job->suite, name)];
}

/* Starts an entry once all those in its key `after` are done. If one of them did not pass, ends it instead, so that it
 * does not run on what that one left behind. */
static void start_if_ready(const nightly_job *job, sec_entry_run *run) {
    const sec_suite_entry *entry = run->context.entry;
    const sec_words *after = &entry->after;
    for (int k = 0; k < after->count; k++)
        if (run_named(job, after->item[k])->state != SEC_ENTRY_DONE) return;

    for (int k = 0; k < after->count; k++) {
        if (run_named(job, after->item[k])->verdict == SEC_PASS) continue;

        const sec_verdict verdict = entry->requires.count > 0 ? SEC_FINDING : SEC_SKIP;
        sec_entry_run_end(run, verdict, SEC_ENDED_BY_ERROR, "it comes after %s, which did not pass", after->item[k]);
        return;
    }
    sec_entry_run_start(run);
}

/* Polls the entries that are running, or ends all that are not done if a signal has come. Returns how many still
 * run. */
static int64_t poll_entries(nightly_job *job) {
    int64_t running = 0;
    for (int64_t k = job->reported; k < job->suite.entries; k++) {
        sec_entry_run *run = &job->runs[k];
        if (*job->settings->stop_signal && run->state != SEC_ENTRY_DONE)
            sec_entry_run_end(run, SEC_INCONCLUSIVE, SEC_ENDED_BY_INTERRUPT, "the run was interrupted");

        if (run->state == SEC_ENTRY_RUNNING) sec_entry_run_poll(run);
        if (run->state == SEC_ENTRY_RUNNING) running++;
    }
    return running;
}

/* Starts entries that are ready, as far as --jobs allows beside those `running`. Returns how many run then. */
static int64_t start_entries(nightly_job *job, int64_t running) {
    for (int64_t k = job->reported; k < job->suite.entries; k++) {
        sec_entry_run *run = &job->runs[k];
        if (running >= job->settings->jobs) break;
        if (run->state != SEC_ENTRY_WAITING) continue;

        start_if_ready(job, run);
        if (run->state == SEC_ENTRY_RUNNING) running++;
    }
    return running;
}

/* Adds the entries that are done to the report, in the order of the suite, whichever ended first. */
static void report_finished_entries(nightly_job *job) {
    for (; job->reported < job->suite.entries; job->reported++) {
        const sec_entry_run *run = &job->runs[job->reported];
        if (run->state != SEC_ENTRY_DONE) return;

        json_t *record = sec_entry_record(run);
        const sec_change change = sec_report_entry_run(job->report, run, record, &job->history);
        job->change_count[change]++;
        json_object_set_new(job->records, run->context.entry->name, record);
    }
}

static void run_entries(nightly_job *job) {
    while (job->reported < job->suite.entries) {
        const int64_t still_running = poll_entries(job);
        const int64_t running = start_entries(job, still_running);
        report_finished_entries(job);
        if (running > 0) usleep(POLL_MICROSECONDS);
    }
}

static void put_summary(nightly_job *job) {
    const int64_t *count = job->report->count;
    char text[512];
    SEC_PRINT(text, "%" PRId64 " passed, %" PRId64 " failed", count[SEC_PASS], count[SEC_FINDING]);
    if (count[SEC_INCONCLUSIVE] > 0) SEC_APPEND(text, ", %" PRId64 " inconclusive", count[SEC_INCONCLUSIVE]);
    if (count[SEC_SKIP] > 0) SEC_APPEND(text, ", %" PRId64 " skipped", count[SEC_SKIP]);

    const char *separator = "; ";
    for (sec_change change = SEC_CHANGE_NEW; change < SEC_CHANGE_COUNT; change++) {
        if (job->change_count[change] == 0) continue;

        SEC_APPEND(text, "%s%d %s", separator, job->change_count[change], sec_change_description(change));
        separator = ", ";
    }

    const int64_t damaged = job->history.damaged_lines;
    if (damaged > 0)
        SEC_APPEND(text, "\nignored %" PRId64 " damaged line%s of the history", damaged, damaged == 1 ? "" : "s");

    sec_put_text(&job->report->top, "summary", "%s\nreport: %s/report.html", text, job->run_folder);
}

/* Writes the report into the run's own folder. Unless the run was interrupted, also adds it to the history, and makes
 * its report the latest. */
static int publish(nightly_job *job) {
    SEC_TRY(sec_write_report_files(job->report, job->run_folder));
    if (*job->settings->stop_signal) return 0;

    SEC_TRY(sec_history_append(&job->history, job->run_name, job->seed, job->records));
    return sec_write_report_files(job->report, job->out_folder);
}

static int run_suite(nightly_job *job, const char *operand) {
    const char *path;
    SEC_TRY(locate_suite(operand, &job->report->pool, &path));
    SEC_TRY(sec_suite_open(&job->suite, path, job->settings->validate));
    SEC_TRY(open_output(job));

    job->seed = choose_seed(job->settings);
    SEC_TRY(prepare_entries(job));
    SEC_TRY(describe_run(job));

    run_entries(job);
    if (job->report->pool.failed) return SEC_FAILED;

    put_summary(job);
    return publish(job);
}

/* Replaces the latest report, if there is one, with the error that stopped this run. Otherwise an earlier run's pass
 * would go on standing. */
static void publish_error(const nightly_job *job) {
    sec_report_error(job->report, sec_message());
    if (sec_has_report_files(job->settings->out)) (void)sec_write_report_files(job->report, job->settings->out);
}

static void free_job(nightly_job *job) {
    if (job->runs)
        for (int64_t k = 0; k < job->suite.entries; k++) sec_entry_run_free(&job->runs[k]);

    json_decref(job->records);
    sec_history_close(&job->history);
    sec_suite_close(&job->suite);
}

int sec_run_nightly(const sec_nightly_settings *settings, const char *suite, sec_report *report) {
    nightly_job job = {.settings = settings, .report = report, .records = json_object()};
    const int status = run_suite(&job, suite);
    if (status) publish_error(&job);

    free_job(&job);
    return status;
}
