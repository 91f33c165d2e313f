/* The output folder of nightly runs. secant-nightly(1) lists what it holds. */
#ifndef SEC_RUN_NIGHTLY_OUTPUT_H
#define SEC_RUN_NIGHTLY_OUTPUT_H

#include "core/result.h"

/* Makes a folder, and any that are missing above it. */
int sec_make_folders(const char *path);

/* Makes the folder OUT/runs/NAME for a new run, which is named by the time. Gives that name and the path, in the
 * pool. */
int sec_make_run_folder(const char *out, sec_pool *pool, const char **name, const char **path);

/* Writes a report into a folder as TAP, JSON, JUnit, HTML and Markdown. Each file is replaced in one step. */
int sec_write_report_files(sec_report *report, const char *folder);

/* Removes the files of a report, which takes neither memory nor space. Returns whether there were any. */
bool sec_remove_report_files(const char *folder);

/* Returns a descriptor, or -1. Until that is closed, no other run prunes the folder. */
int sec_hold_run_folder(const char *path);

/* Removes the folders of all runs but the latest `kept`, and those that are still running. */
void sec_prune_runs(const char *out, int64_t kept);

#endif
