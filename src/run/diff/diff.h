/* The job behind `secant diff`. */
#ifndef SEC_RUN_DIFF_DIFF_H
#define SEC_RUN_DIFF_DIFF_H

#include "core/result.h"
#include "run/diff/settings.h"

/* Compares file A with file B, which is the reference. Adds a result for each tensor or link that one of the globs
 * matches, or for all if there are no globs, and one for each attribute that differs. The worst comes first. */
int sec_run_diff(const sec_diff_settings *settings, const char *a_path, const char *b_path, const sec_words *globs,
                 sec_report *report);

#endif
