/* Reads the history file, and appends to it. */
#include "run/nightly/history.h"

#include "run/common/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    HISTORY_FORMAT = 1,
    MAX_RUNS_READ = 60 /* as far back as a report's trends go */
};

static bool is_blank(const char *line) {
    return line[strspn(line, " \r\n")] == 0;
}

/* Adds the run on a line to those that were read, and drops the oldest if that makes too many. */
static int read_line(sec_history *history, const char *line) {
    json_t *run = json_loads(line, 0, NULL);
    const json_int_t format = json_integer_value(json_object_get(run, "format"));
    if (format == HISTORY_FORMAT) json_array_append(history->runs, run);
    json_decref(run);

    if (format > HISTORY_FORMAT)
        return SEC_FAIL("%s has history format %lld, and this Secant reads format %d: it needs a newer one",
                        history->path, format, HISTORY_FORMAT);
    if (format < 1 && !is_blank(line)) history->damaged_lines++;
    if (json_array_size(history->runs) > MAX_RUNS_READ) json_array_remove(history->runs, 0);
    return 0;
}

static int read_lines(sec_history *history, FILE *file) {
    char *line = NULL;
    size_t capacity = 0;
    int status = 0;
    while (getline(&line, &capacity, file) > 0) {
        status = read_line(history, line);
        if (status) break;
    }
    if (status == 0 && ferror(file)) status = SEC_FAIL("cannot read %s: %s", history->path, strerror(errno));

    free(line);
    return status;
}

int sec_history_open(sec_history *history, const char *path) {
    *history = (sec_history){.path = path, .runs = json_array(), .lock_fd = -1};

    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT) return 0;
    if (!file) return SEC_FAIL("cannot read %s: %s", path, strerror(errno));

    flock(fileno(file), LOCK_SH);
    const int status = read_lines(history, file);
    fclose(file);
    return status;
}

/* Opens the file and waits for its lock. Returns false, with errno set, if either fails. */
static bool lock_for_appending(sec_history *history) {
    history->lock_fd = open(history->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (history->lock_fd < 0) return false;

    while (flock(history->lock_fd, LOCK_EX) != 0)
        if (errno != EINTR) return false;
    return true;
}

/* Appends `text` as a line of its own, even where the file's last line was cut short. Returns false, with errno set, on
 * failure. */
static bool append_line(int fd, const char *text) {
    const off_t size = lseek(fd, 0, SEEK_END);
    char last_byte = '\n';
    if (size > 0 && pread(fd, &last_byte, 1, size - 1) != 1) return false;

    if (dprintf(fd, "%s%s\n", last_byte == '\n' ? "" : "\n", text) <= 0) return false;
    return fsync(fd) == 0;
}

json_t *sec_history_new_run(const char *run_name, uint64_t seed) {
    return json_pack("{s:i, s:s, s:I, s:{}}", "format", HISTORY_FORMAT, "run", run_name, "seed", (json_int_t)seed,
                     "entries");
}

int sec_history_append(sec_history *history, const json_t *run) {
    char *text = json_dumps(run, JSON_COMPACT | JSON_REAL_PRECISION(SEC_JSON_DIGITS));

    const bool is_written = text && lock_for_appending(history) && append_line(history->lock_fd, text);
    const int status = is_written ? 0 : SEC_FAIL("cannot add to %s: %s", history->path, strerror(errno));

    free(text);
    return status;
}

void sec_history_close(sec_history *history) {
    if (!history->path) return;

    if (history->lock_fd >= 0) close(history->lock_fd);
    json_decref(history->runs);
}
