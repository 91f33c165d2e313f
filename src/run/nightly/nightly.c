#include "run/nightly/nightly.h"

#include "core/random.h"
#include "core/text.h"
#include "device/module.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct {
    const sec_nightly_settings *settings;
    sec_report *report;
    sec_suite suite;
    sec_night night;
    char out[PATH_MAX], program[PATH_MAX], name[64]; /* the last is the run's */
    const char *history_path;
    uint64_t seed;
    sec_task_of_night *task;
    json_t *history, *entries;
    int64_t damaged;
    int lock;
} job;

static int make_folder(const char *path) {
    char part[PATH_MAX];
    SEC_PRINT(part, "%s/", path);
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/')
        if (*slash = 0, mkdir(part, 0777) && errno != EEXIST)
            return SEC_FAIL("cannot make the folder %s: %s", part, strerror(errno));
    return 0;
}

/* A run is named by its time. Making the folder claims the name. */
static int open_run(job *j) {
    const time_t now = time(NULL);
    sec_pool *pool = &j->report->pool;
    char date[32];
    SEC_PRINT(j->out, "%s/runs", j->settings->out);
    SEC_TRY(make_folder(j->out));
    if (!realpath(j->settings->out, j->out) || !realpath("/proc/self/exe", j->program))
        return SEC_FAIL("cannot use %s: %s", j->settings->out, strerror(errno));
    if (!(j->history_path = sec_pool_print(pool, "%s/history.jsonl", j->out))) return SEC_FAILED;
    SEC_TRY(sec_history_read(j->history_path, &j->history, &j->damaged));
    strftime(date, sizeof date, "%Y-%m-%dT%H-%M-%SZ", gmtime(&now));
    for (int k = 1;; k++) {
        SEC_PRINT(j->name, k > 1 ? "%s-%d" : "%s", date, k);
        j->night = (sec_night){j->program, j->suite.folder, sec_pool_print(pool, "%s/runs/%s", j->out, j->name), pool};
        if (!j->night.out) return SEC_FAILED;
        if (!mkdir(j->night.out, 0777)) return 0;
        if (errno != EEXIST) return SEC_FAIL("cannot make the folder %s: %s", j->night.out, strerror(errno));
    }
}

/* An entry's seed goes by its name, so that --seed replays it in a suite that has changed. */
static int open_task(job *j, const sec_entry_of_suite *entry, int64_t number, sec_task_of_night *task) {
    char name[48];
    SEC_PRINT(name, "%s", entry->name);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c)) *c = '-';
    *task = (sec_task_of_night){&j->night, entry,
                                sec_pool_print(j->night.pool, "%s/%02" PRId64 "-%s", j->night.out, number, name),
                                .seed = sec_hash(j->seed, XXH3_64bits(entry->name, strlen(entry->name))) % 1000000000};
    return task->folder ? make_folder(task->folder) : SEC_FAILED;
}

/* The devices are listed by a process of their own, which a broken driver may hang. */
static int put_devices(job *j) {
    const sec_entry_of_suite entry = {"devices", .run = {(const char *[]){"devices"}, 1}, .timeout = 60};
    sec_task_of_night *task = &j->task[j->suite.entries];
    SEC_TRY(open_task(j, &entry, 0, task));
    for (sec_task_advance(task); !task->is_done; usleep(5000)) sec_task_poll(task);
    sec_put_value(&j->report->top, "devices", json_object_get(task->own, "results"));
    return 0;
}

/* Starts a task if all that it comes after are done. It does not run on what a failed one left. */
static bool start(job *j, sec_task_of_night *task) {
    const sec_words *after = &task->entry->after;
    for (int k = 0; k < after->count; k++)
        if (!j->task[sec_suite_find(&j->suite, after->item[k])].is_done) return false;
    for (int k = 0; k < after->count && !task->is_done; k++)
        if (j->task[sec_suite_find(&j->suite, after->item[k])].verdict != SEC_PASS)
            sec_task_end(task, task->entry->requires.count ? SEC_FINDING : SEC_SKIP, "error",
                         "it comes after %s, which did not pass", after->item[k]);
    if (!task->is_done) sec_task_advance(task);
    return !task->is_done;
}

/* Results come in the suite's order, whichever task ends first. An interrupted run has a report of its own, and no
 * place in the history. */
static void run_tasks(job *j) {
    sec_task_of_night *const end = j->task + j->suite.entries;
    for (sec_task_of_night *next = j->task; next < end;) {
        int64_t running = 0;
        for (sec_task_of_night *task = next; task < end; task++) {
            if (*j->settings->stop && !task->is_done)
                sec_task_end(task, SEC_INCONCLUSIVE, "interrupted", "the run was interrupted");
            if (task->pid) sec_task_poll(task);
            running += task->pid != 0;
        }
        for (sec_task_of_night *task = next; task < end && running < j->settings->jobs; task++)
            if (!task->pid && !task->is_done) running += start(j, task);
        for (; next < end && next->is_done; next++)
            json_object_set_new(j->entries, next->entry->name, sec_task_report(next, j->history, j->report));
        if (running) usleep(5000);
    }
}

static void summarise(job *j) {
    static const char *const changes[] = {"new", "still", "flaky", "fixed"}, *const words[] = {"new", "still failing",
                                                                                               "flaky", "fixed"};
    const int64_t *count = j->report->count;
    char text[2 * PATH_MAX];
    SEC_PRINT(text, "%" PRId64 " passed, %" PRId64 " failed", count[SEC_PASS], count[SEC_FINDING]);
    if (count[SEC_INCONCLUSIVE]) SEC_APPEND(text, ", %" PRId64 " inconclusive", count[SEC_INCONCLUSIVE]);
    if (count[SEC_SKIP]) SEC_APPEND(text, ", %" PRId64 " skipped", count[SEC_SKIP]);
    for (int k = 0, listed = 0; k < SEC_COUNT(changes); k++) {
        int found = 0;
        for (const sec_result *result = j->report->first; result; result = result->next)
            found += strcmp(sec_result_text(result, "change"), changes[k]) == 0;
        if (found) SEC_APPEND(text, "%s%d %s", listed++ ? ", " : "; ", found, words[k]);
    }
    if (j->damaged)
        SEC_APPEND(text, "\npassed over %" PRId64 " damaged line%s of the history", j->damaged,
                   j->damaged == 1 ? "" : "s");
    sec_put_text(&j->report->top, "summary", "%s\nreport: %s/report.html", text, j->night.out);
}

static int go(job *j, const char *path) {
    sec_result *top = &j->report->top;
    char shipped[PATH_MAX], file[64];
    SEC_PRINT(file, "suites/%s.ini", path ? path : "quick");
    const bool is_name = !path || (!strpbrk(path, "./") && access(path, F_OK));
    if (is_name && sec_find_installed(file, false, shipped, sizeof shipped))
        path = sec_pool_print(&j->report->pool, "%s", shipped);
    if (!path) return SEC_FAIL("the quick suite is not installed; name a SUITE");
    SEC_TRY(sec_suite_open(&j->suite, path, j->settings->vet));
    SEC_TRY(open_run(j));
    j->seed = (uint64_t)j->settings->seed;
    if (j->settings->seed < 0)
        j->seed = (getrandom(&j->seed, sizeof j->seed, 0) > 0 ? j->seed : (uint64_t)time(NULL)) % 1000000000;
    if (!(j->task = SEC_NEW(&j->report->pool, sec_task_of_night, j->suite.entries + 1))) return SEC_FAILED;
    for (int64_t k = 0; k < j->suite.entries; k++) SEC_TRY(open_task(j, &j->suite.entry[k], k + 1, &j->task[k]));
    sec_put_text(top, "suite", "%s", path);
    sec_put_text(top, "run", "%s", j->name);
    sec_put_unsigned(top, "seed", j->seed);
    sec_put_machine(top);
    SEC_TRY(put_devices(j));
    run_tasks(j);

    if (j->report->pool.failed) return SEC_FAILED;
    summarise(j);
    SEC_TRY(j->settings->publish(j->report, j->night.out));
    if (*j->settings->stop) return 0;
    json_t *run = json_pack("{s:i, s:s, s:I, s:O}", "format", SEC_HISTORY_FORMAT, "run", j->name, "seed",
                            (json_int_t)j->seed, "entries", j->entries);
    const int status = sec_history_append(j->history_path, run, &j->lock);
    json_decref(run);
    return status ? status : j->settings->publish(j->report, j->out);
}

/* A run that could not be made must not leave an earlier one's green standing. */
static void replace_latest(job *j) {
    sec_report_error(j->report, sec_message());
    SEC_PRINT(j->out, "%s/results.json", j->settings->out);
    if (access(j->out, F_OK) == 0) (void)j->settings->publish(j->report, j->settings->out);
}

int sec_run_nightly(const sec_nightly_settings *settings, const char *suite, sec_report *report) {
    job *j = SEC_NEW(&report->pool, job, 1);
    if (!j) return SEC_FAILED;
    *j = (job){settings, report, .entries = json_object(), .lock = -1};
    const int status = go(j, suite);
    if (status) replace_latest(j);
    for (sec_task_of_night *task = j->task; task && task <= j->task + j->suite.entries; task++) {
        json_decref(task->own), json_decref(task->latest);
    }
    if (j->lock >= 0) close(j->lock);
    json_decref(j->history), json_decref(j->entries);
    sec_suite_close(&j->suite);
    return status;
}
