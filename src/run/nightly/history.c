#include "run/nightly/history.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { RUNS_READ = 60, RECENT = 10, FLAKY_FLIPS = 3 };

/* A share has jumped if it is this many times the largest of the recent ones, and large enough to matter. */
static const double JUMP = 2.5, SMALL_SHARE = 0.25;

const char *sec_json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

void sec_put_value(sec_result *result, const char *key, const json_t *value) {
    char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(7)) : NULL;
    if (text) sec_put_json(result, key, text);
    free(text);
}

int sec_history_read(const char *path, json_t **runs, int64_t *damaged) {
    FILE *file = fopen(path, "re");
    char *line = NULL;
    int status = 0;
    *runs = json_array();
    if (!file) return errno == ENOENT ? 0 : SEC_FAIL("cannot read %s: %s", path, strerror(errno));
    flock(fileno(file), LOCK_SH);
    for (size_t room = 0; !status && getline(&line, &room, file) > 0;) {
        json_t *run = json_loads(line, 0, NULL);
        const json_int_t format = json_integer_value(json_object_get(run, "format"));
        if (format > SEC_HISTORY_FORMAT)
            status = SEC_FAIL("%s has history format %lld, and this Secant reads format %d: it needs a newer one", path,
                              format, SEC_HISTORY_FORMAT);
        if (format == SEC_HISTORY_FORMAT) json_array_append(*runs, run);
        *damaged += format < 1 && line[strspn(line, " \r\n")];
        if (json_array_size(*runs) > RUNS_READ) json_array_remove(*runs, 0);
        json_decref(run);
    }
    if (!status && ferror(file)) status = SEC_FAIL("cannot read %s: %s", path, strerror(errno));
    free(line);
    fclose(file);
    return status;
}

int sec_history_append(const char *path, const json_t *run, int *descriptor) {
    char *text = json_dumps(run, JSON_COMPACT | JSON_REAL_PRECISION(7)), last = '\n';
    const int file = *descriptor = text ? open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    bool is_written = file >= 0;
    while (is_written && flock(file, LOCK_EX)) is_written = errno == EINTR;
    const off_t size = is_written ? lseek(file, 0, SEEK_END) : 0;
    if (size > 0) is_written = pread(file, &last, 1, size - 1) == 1;
    is_written = is_written && dprintf(file, "%s%s\n", last == '\n' ? "" : "\n", text) > 0 && fsync(file) == 0;
    const int status = is_written ? 0 : SEC_FAIL("cannot add to %s: %s", path, strerror(errno));
    free(text);
    return status;
}

static bool is(const json_t *entry, const char *verdict) {
    return strcmp(sec_json_text(entry, "verdict"), verdict) == 0;
}
static bool has_failed(const json_t *entry) { return is(entry, "fail") || is(entry, "inconclusive"); }

/* `past` has the runs in which the entry was not skipped, the latest first. */
static const char *change_of(const json_t *now, const json_t *const *past, int count) {
    int flips = 0;
    if (is(now, "skip")) return "none";
    for (int k = 0; k < count; k++) flips += has_failed(past[k]) != has_failed(k ? past[k - 1] : now);
    const bool failed_before = count && has_failed(past[0]);
    if (has_failed(now) == failed_before) return failed_before ? "still" : "none";
    return flips >= FLAKY_FLIPS ? "flaky" : failed_before ? "fixed" : "new";
}

static void find_jumps(const json_t *now, const json_t *const *past, int count, char *warning, size_t size) {
    const char *check;
    json_t *share;
    json_object_foreach (json_object_get(now, "shares"), check, share) {
        double usual = -1;
        for (int k = 0; k < count; k++) {
            const json_t *before = json_object_get(json_object_get(past[k], "shares"), check);
            if (before) usual = fmax(usual, json_number_value(before));
        }
        if (usual >= 0 && json_number_value(share) > fmax(JUMP * usual, SMALL_SHARE))
            sec_append(warning, size, "%s still passes, but its share of the bound jumped from %.2f to %.2f\n", check,
                       usual, json_number_value(share));
    }
}

static void add_point(json_t *trend, const char *run, const json_t *entry) {
    const char *check;
    json_t *share,
        *point = json_pack("{s:s, s:s, s:O*, s:O*}", "run", run, "verdict", sec_json_text(entry, "verdict"), "seconds",
                           json_object_get(entry, "seconds"), "loss", json_object_get(entry, "loss"));
    json_object_foreach (json_object_get(entry, "shares"), check, share)
        if (json_number_value(share) >= json_number_value(json_object_get(point, "share")))
            json_object_set(point, "share", share);
    json_array_append_new(trend, point);
}

void sec_history_judge(const json_t *runs, const char *name, const json_t *now, sec_result *result, char *warning,
                       size_t size) {
    const json_t *past[RECENT];
    json_t *trend = json_array();
    int count = 0;
    for (size_t k = 0, all = json_array_size(runs); k < all; k++) {
        const json_t *older = json_array_get(runs, k),
                     *entry = json_object_get(json_object_get(older, "entries"), name),
                     *latest = json_object_get(json_object_get(json_array_get(runs, all - 1 - k), "entries"), name);
        if (entry) add_point(trend, sec_json_text(older, "run"), entry);
        if (latest && !is(latest, "skip") && count < RECENT) past[count++] = latest;
    }
    add_point(trend, "this run", now);
    sec_put_text(result, "change", "%s", change_of(now, past, count));
    sec_put_value(result, "trend", trend);
    json_decref(trend);
    find_jumps(now, past, count, warning, size);
    if (is(now, "skip") && count) sec_append(warning, size, "it has run before, and was skipped this time\n");
}
