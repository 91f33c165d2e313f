/* Makes the folders of a nightly run, and writes the files of its report. */
#include "run/nightly/output.h"

#include "core/text.h"
#include "report/report.h"
#include "store/name_order.h"
#include "store/replace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *const report_files[] = {
    [SEC_AS_TAP] = "results.tap",  [SEC_AS_JSON] = "results.json",   [SEC_AS_JUNIT] = "results.xml",
    [SEC_AS_HTML] = "report.html", [SEC_AS_MARKDOWN] = "summary.md",
};

static int cannot_make(const char *folder) {
    return SEC_FAIL("cannot make the folder %s: %s", folder, strerror(errno));
}

int sec_make_folders(const char *path) {
    char prefix[PATH_MAX];
    SEC_PRINT(prefix, "%s/", path);

    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST) return cannot_make(prefix);
        *slash = '/';
    }
    return 0;
}

/* Returns the highest number among the runs of one second, or 0. Those before it may have been pruned. */
static long highest_number(const char *out, const char *date) {
    char path[PATH_MAX];
    SEC_PRINT(path, "%s/runs", out);
    DIR *runs = opendir(path);
    if (!runs) return 0;

    long highest = 0;
    for (const struct dirent *run = readdir(runs); run; run = readdir(runs)) {
        if (strncmp(run->d_name, date, strlen(date)) != 0) continue;

        const char *suffix = run->d_name + strlen(date);
        const long number = *suffix ? strtol(suffix + 1, NULL, 10) : 1;
        highest = SEC_MAX(highest, SEC_MIN(number, INT_MAX));
    }
    closedir(runs);
    return highest;
}

int sec_make_run_folder(const char *out, sec_pool *pool, const char **name, const char **path) {
    const time_t now = time(NULL);
    char date[32];
    strftime(date, sizeof date, "%Y-%m-%dT%H-%M-%SZ", gmtime(&now));

    /* Making the folder claims its name, so runs that start in the same second get DATE, DATE-2 and so on. */
    for (long number = highest_number(out, date) + 1;; number++) {
        *name = number == 1 ? sec_pool_print(pool, "%s", date) : sec_pool_print(pool, "%s-%ld", date, number);
        if (!*name) return SEC_FAILED;

        *path = sec_pool_print(pool, "%s/runs/%s", out, *name);
        if (!*path) return SEC_FAILED;

        if (mkdir(*path, 0777) == 0) return 0;
        if (errno != EEXIST) return cannot_make(*path);
    }
}

static int write_report_file(sec_report *report, const char *folder, sec_report_format format) {
    size_t size;
    char *text = sec_report_text(report, format, &size);
    if (!text) return SEC_FAIL("out of memory");

    char path[PATH_MAX];
    SEC_PRINT(path, "%s/%s", folder, report_files[format]);
    const int status = sec_replace_file(path, text, size);

    free(text);
    return status;
}

int sec_write_report_files(sec_report *report, const char *folder) {
    for (int format = 0; format < SEC_COUNT(report_files); format++)
        if (report_files[format]) SEC_TRY(write_report_file(report, folder, (sec_report_format)format));
    return 0;
}

bool sec_remove_report_files(const char *folder) {
    bool had_some = false;
    for (int format = 0; format < SEC_COUNT(report_files); format++) {
        if (!report_files[format]) continue;

        /* In a folder that cannot be written, a file that can is at least emptied. */
        char path[PATH_MAX];
        SEC_PRINT(path, "%s/%s", folder, report_files[format]);
        had_some |= unlink(path) == 0 || truncate(path, 0) == 0;
    }
    return had_some;
}

int sec_hold_run_folder(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) flock(descriptor, LOCK_SH);
    return descriptor;
}

static int is_run_folder(const struct dirent *item) {
    return fnmatch("[0-9][0-9][0-9][0-9]-*-*T*-*-*Z*", item->d_name, 0) == 0;
}

static int compare_run_names(const struct dirent **a, const struct dirent **b) {
    return sec_name_order((*a)->d_name, (*b)->d_name);
}

static void remove_unless_held(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return;

    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) sec_remove_tree(path);
    close(descriptor);
}

void sec_prune_runs(const char *out, int64_t kept) {
    char path[PATH_MAX];
    SEC_PRINT(path, "%s/runs", out);

    struct dirent **runs;
    const int count = scandir(path, &runs, is_run_folder, compare_run_names);
    for (int k = 0; k < count; k++) {
        SEC_PRINT(path, "%s/runs/%s", out, runs[k]->d_name);
        if (k < count - kept) remove_unless_held(path);
        free(runs[k]);
    }
    if (count >= 0) free((void *)runs);
}
