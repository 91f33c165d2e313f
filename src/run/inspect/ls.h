/* The job behind `secant ls`. */
#ifndef SEC_RUN_INSPECT_LS_H
#define SEC_RUN_INSPECT_LS_H

#include "core/option.h"
#include "core/result.h"
#include "store/file.h"

typedef struct {
    sec_read_options read;
    int64_t depth;   /* if not 0, fold the names to so many levels */
    bool quick;      /* read no values */
    bool attributes; /* list the attributes too */
    bool histograms; /* draw a small histogram in each row */
} sec_ls_settings;

/* Adds a result for each entry of a file that one of the globs matches, or for every entry if there are no globs. */
int sec_run_ls(const sec_ls_settings *settings, const char *path, const sec_words *globs, sec_report *report);

#endif
