/* Makes the folders of a nightly run, and writes the files of its report. */
#include "run/nightly/output.h"

#include "core/text.h"
#include "report/report.h"
#include "store/replace.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *const report_files[] = {
    [SEC_AS_TAP] = "results.tap",
    [SEC_AS_JSON] = "results.json",
    [SEC_AS_JUNIT] = "results.xml",
    [SEC_AS_HTML] = "report.html",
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

int sec_make_run_folder(const char *out, sec_pool *pool, const char **name, const char **path) {
    const time_t now = time(NULL);
    char date[32];
    strftime(date, sizeof date, "%Y-%m-%dT%H-%M-%SZ", gmtime(&now));

    /* Making the folder claims its name, so runs that start in the same second get DATE, DATE-2 and so on. */
    for (int number = 1;; number++) {
        *name = number == 1 ? sec_pool_print(pool, "%s", date) : sec_pool_print(pool, "%s-%d", date, number);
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

bool sec_has_report_files(const char *folder) {
    char path[PATH_MAX];
    SEC_PRINT(path, "%s/%s", folder, report_files[SEC_AS_JSON]);
    return access(path, F_OK) == 0;
}
