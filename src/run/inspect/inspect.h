/* The jobs behind the commands that look at files. */
#ifndef SEC_RUN_INSPECT_INSPECT_H
#define SEC_RUN_INSPECT_INSPECT_H

#include "core/option.h"
#include "core/result.h"
#include "store/file.h"

typedef struct {
    sec_read_options read;
    bool quick, attributes, histograms;
} sec_ls_settings;

int sec_run_ls(const sec_ls_settings *settings, const char *path, const sec_words *globs, sec_report *report);

typedef struct {
    sec_read_options read;
    sec_words allow_inf, allow_neginf;
} sec_scan_settings;

int sec_run_scan(const sec_scan_settings *settings, const sec_words *paths, sec_report *report);

/* A tolerance is "X" or "GLOB=X", and a renaming "FROM=TO". */
typedef struct {
    sec_read_options read;
    sec_words rtol, atol, ulps, ignore, ignore_attributes, strip, rename;
    bool nan_equal;
} sec_diff_settings;

int sec_run_diff(const sec_diff_settings *settings, const char *a, const char *b, const sec_words *globs,
                 sec_report *report);

#endif
