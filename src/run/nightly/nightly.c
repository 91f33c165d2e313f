/* Sets up a nightly run, has its entries run, and publishes the outcome. */
#include "run/nightly/nightly.h"

#include "core/random.h"
#include "core/shortage.h"
#include "core/text.h"
#include "device/module.h"
#include "run/common/json.h"
#include "run/nightly/entry_report.h"
#include "run/nightly/machine.h"
#include "run/nightly/output.h"
#include "run/nightly/schedule.h"
#include "run/nightly/selection.h"
#include "run/nightly/suite_file.h"
#include "store/temporary.h"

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

    int run_folder_hold;
    sec_temporary bisect_folder; /* which stands in for --out */

    sec_repository repository;
    sec_night night;
    sec_attempts *entries; /* one for each of the suite's */

    int change_count[SEC_CHANGE_COUNT];
    int known_count;
    int new_check_count;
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
    if (job->settings->bisect && !sec_temporary_subfolder(&job->bisect_folder, sec_temporary_folder()))
        return SEC_FAIL("cannot make a folder in %s: %s", sec_temporary_folder(), strerror(errno));
    const char *out = job->settings->bisect ? job->bisect_folder.path : job->settings->out;

    char runs_folder[PATH_MAX];
    SEC_PRINT(runs_folder, "%s/runs", out);
    SEC_TRY(sec_make_folders(runs_folder));
    if (!realpath(out, job->out_folder) || !realpath("/proc/self/exe", job->program))
        return SEC_FAIL("cannot use %s: %s", out, strerror(errno));

    const char *history_path = sec_pool_print(pool, "%s/history.jsonl", job->out_folder);
    if (!history_path) return SEC_FAILED;
    SEC_TRY(sec_history_open(&job->history, history_path));

    SEC_TRY(sec_make_run_folder(job->out_folder, pool, &job->run_name, &job->run_folder));
    job->run_folder_hold = sec_hold_run_folder(job->run_folder);
    return 0;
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
    job->entries = SEC_NEW(&job->report->pool, sec_attempts, job->suite.entries);
    if (!job->entries) return SEC_FAILED;

    for (int64_t k = 0; k < job->suite.entries; k++) {
        job->entries[k].history = &job->history;
        SEC_TRY(prepare_entry(job, &job->suite.entry[k], k + 1, &job->entries[k].tonight));
    }
    return 0;
}

/* Sets the report's field `devices`. They are listed by another process, since a broken driver may hang it. */
static int put_devices(nightly_job *job) {
    const char *command[] = {"devices"};
    const sec_suite_entry entry = {
        .name = "devices",
        .run = {.item = command, .count = SEC_COUNT(command)},
        .roles = (sec_word_role[]){SEC_PLAIN_WORD},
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

/* Records a fact about the code under test, in the report and for the history. It takes over `value`. */
static void put_identity(nightly_job *job, const char *key, json_t *value) {
    sec_put_json_value(&job->report->top, key, value);
    json_object_set_new(job->night.run, key, value);
}

/* Sets the fields of the report that say what ran, and on which machine. */
static int describe_run(nightly_job *job) {
    sec_result *top = &job->report->top;
    sec_put_text(top, "suite", "%s", job->suite.path);
    sec_put_text(top, "run", "%s", job->run_name);
    sec_put_unsigned(top, "seed", job->seed);

    const char *last_slash = strrchr(job->suite.path, '/');
    job->night = (sec_night){
        .run = sec_history_new_run(job->run_name, job->seed),
        .repository = &job->repository,
        .suite_path =
            sec_pool_print(top->pool, "%s/%s", job->suite.folder, last_slash ? last_slash + 1 : job->suite.path),
    };
    if (!job->night.suite_path) return SEC_FAILED;
    if (job->settings->bisect) return 0;

    SEC_TRY(put_devices(job));
    sec_repository_of(job->suite.folder, job->run_folder, &job->repository);
    if (*job->repository.commit) put_identity(job, "commit", sec_json_string(job->repository.commit));
    if (job->repository.is_dirty) put_identity(job, "dirty", json_true());
    if (job->settings->label) put_identity(job, "label", sec_json_string(job->settings->label));

    sec_put_machine(top);
    return 0;
}

static void report_entry(void *context, const sec_attempts *entry) {
    nightly_job *job = context;
    const sec_entry_standing standing = sec_report_entry(job->report, entry, &job->night);
    job->known_count += standing.is_known_failure;
    job->new_check_count += standing.has_new_check;
    if (!standing.is_known_failure) job->change_count[standing.change]++;

    const sec_entry_run *run = sec_deciding_run(entry);
    if (run->ending != SEC_ENDED_BY_SHORTAGE) return;

    sec_set_message("%s could not be judged: %s", run->context.entry->name, run->message);
    sec_report_error(job->report, sec_message());
}

/* Appends a line on what the run has left out: by --only, or since an entry that failed in the latest run has gone. */
static void append_omissions(const nightly_job *job, char *text, size_t size) {
    if (job->settings->only.count > 0) {
        if (!job->settings->bisect) sec_append(text, size, " (only the entries of --only were run)");
        return;
    }

    const json_t *latest = json_array_get(job->history.runs, json_array_size(job->history.runs) - 1);
    const char *name;
    json_t *record;
    json_object_foreach (json_object_get(latest, "entries"), name, record) {
        if (sec_json_has_verdict(record, SEC_FINDING) && !sec_record_in(job->night.run, name))
            sec_append(text, size, "\n%s failed the last time, and is no longer in the suite", name);
    }
}

static void put_summary(nightly_job *job) {
    const int64_t *count = job->report->count;
    char text[PATH_MAX + 512];
    SEC_PRINT(text, "%" PRId64 " passed, %" PRId64 " failed", count[SEC_PASS], count[SEC_FINDING]);
    if (count[SEC_INCONCLUSIVE] > 0) SEC_APPEND(text, ", %" PRId64 " inconclusive", count[SEC_INCONCLUSIVE]);
    if (job->known_count > 0) SEC_APPEND(text, ", %d known to fail", job->known_count);

    const int64_t skipped = count[SEC_SKIP] - job->known_count;
    if (skipped > 0) SEC_APPEND(text, ", %" PRId64 " skipped", skipped);

    json_t *counts = json_pack("{s:I, s:I, s:I, s:i, s:I}", "pass", (json_int_t)count[SEC_PASS], "fail",
                               (json_int_t)count[SEC_FINDING], "inconclusive", (json_int_t)count[SEC_INCONCLUSIVE],
                               "known", job->known_count, "skip", (json_int_t)skipped);
    sec_put_json_value(&job->report->top, "counts", counts);
    json_decref(counts);

    const char *separator = "; ";
    for (sec_change change = SEC_CHANGE_NEW; change < SEC_CHANGE_COUNT; change++) {
        if (job->change_count[change] == 0) continue;

        SEC_APPEND(text, "%s%d %s", separator, job->change_count[change], sec_change_description(change));
        separator = ", ";
    }

    if (job->new_check_count > 0)
        SEC_APPEND(text, "%s%d with a further failing check", separator, job->new_check_count);

    append_omissions(job, text, sizeof text);

    const int64_t damaged = job->history.damaged_lines;
    if (damaged > 0)
        SEC_APPEND(text, "\nignored %" PRId64 " damaged line%s of the history", damaged, damaged == 1 ? "" : "s");

    if (!job->settings->bisect) SEC_APPEND(text, "\nreport: %s/report.html", job->run_folder);
    sec_put_text(&job->report->top, "summary", "%s", text);
}

/* Writes the report into the run's own folder. Unless the run was interrupted, also adds it to the history, and makes
 * its report the latest. */
static int publish(nightly_job *job) {
    SEC_TRY(sec_write_report_files(job->report, job->run_folder));
    if (*job->settings->stop_signal) return 0;

    SEC_TRY(sec_history_append(&job->history, job->night.run));
    sec_put_text(&job->report->top, "_links_from", "runs/%s/", job->run_name);
    return sec_write_report_files(job->report, job->out_folder);
}

static sec_verdict bisection_verdict_of(const sec_attempts *entry, const char *check) {
    const sec_entry_run *run = &entry->tonight;
    const bool could_not_run = run->ending == SEC_ENDED_BY_BUILD || run->ending == SEC_ENDED_BY_ERROR;
    if (run->ending == SEC_ENDED_BY_SHORTAGE || run->ending == SEC_ENDED_BY_ABSENT_DEVICE) return SEC_SKIP;
    if (check && strcmp(check, SEC_CHECK_THAT_IT_RUNS) == 0) return could_not_run ? SEC_FINDING : SEC_PASS;
    if (!check) return could_not_run ? SEC_SKIP : run->verdict;

    json_t *checks = sec_entry_run_checks(run);
    sec_verdict verdict = SEC_SKIP;
    for (sec_verdict other = SEC_PASS; other <= SEC_FINDING; other++)
        if (sec_json_has_verdict(json_object_get(checks, check), other)) verdict = other;
    json_decref(checks);
    return verdict;
}

/* The last entry is the one that was asked for, and any others are what it comes after. */
static int judge_for_bisection(nightly_job *job) {
    const sec_verdict verdict = bisection_verdict_of(&job->entries[job->suite.entries - 1], job->settings->check);
    if (verdict == SEC_SKIP) return SEC_FAIL("this commit cannot be judged, and is to be skipped");

    sec_put_text(&job->report->top, "commit_is", "%s", verdict == SEC_PASS ? "good" : "bad");
    return 0;
}

static int run_suite(nightly_job *job, const char *operand) {
    const sec_nightly_settings *settings = job->settings;
    const char *path;
    SEC_TRY(locate_suite(operand, &job->report->pool, &path));
    SEC_TRY(sec_suite_open(&job->suite, path, settings->validate));
    SEC_TRY(sec_select_entries(&job->suite, &settings->only));
    SEC_TRY(open_output(job));
    sec_find_missing_files(&job->suite, settings->warn);

    job->seed = choose_seed(settings);
    SEC_TRY(prepare_entries(job));
    SEC_TRY(describe_run(job));

    const sec_schedule schedule = {
        .entries = job->entries,
        .count = job->suite.entries,
        .jobs = settings->jobs,
        .stop_signal = settings->stop_signal,
        .on_done = report_entry,
        .context = job,
    };
    sec_run_schedule(&schedule);
    if (job->report->pool.failed || sec_shortages() > 0) return SEC_FAIL("out of memory");

    put_summary(job);
    return settings->bisect ? judge_for_bisection(job) : publish(job);
}

void sec_withdraw_latest_report(const sec_nightly_settings *settings) {
    if (!settings->bisect) sec_remove_report_files(settings->out);
}

/* Replaces the latest report, if there is one, with the error that stopped this run. It is removed first, since there
 * may be no room for the new one, and an earlier run's pass must not go on standing. */
static void publish_error(const nightly_job *job) {
    char cause[SEC_MESSAGE_SIZE];
    SEC_PRINT(cause, "%s", sec_message());
    sec_report_error(job->report, cause);

    if (sec_remove_report_files(job->settings->out)) (void)sec_write_report_files(job->report, job->settings->out);
    sec_set_message("%s", cause);
}

static void free_job(nightly_job *job) {
    if (job->entries)
        for (int64_t k = 0; k < job->suite.entries; k++) sec_attempts_free(&job->entries[k]);

    if (job->run_folder_hold >= 0) close(job->run_folder_hold);
    sec_temporary_remove(&job->bisect_folder);
    json_decref(job->night.run);
    sec_history_close(&job->history);
    sec_suite_close(&job->suite);
}

int sec_run_nightly(const sec_nightly_settings *settings, const char *suite, sec_report *report) {
    nightly_job job = {.settings = settings, .report = report, .run_folder_hold = -1};
    const int status = run_suite(&job, suite);

    /* Even after a failure, since a full disk may be why. */
    const bool prunes = settings->keep > 0 && *job.out_folder && !*settings->stop_signal;
    if (prunes) sec_prune_runs(job.out_folder, settings->keep);
    if (status && !settings->bisect) publish_error(&job);

    free_job(&job);
    return status;
}
