/* One pass over a tensor in a file, which `ls`, `scan` and `show` share. */
#ifndef SEC_RUN_COMMON_TENSOR_SUMMARY_H
#define SEC_RUN_COMMON_TENSOR_SUMMARY_H

#include "core/option.h"
#include "core/result.h"
#include "store/tiles.h"
#include "verify/compare/stats.h"

typedef struct {
    sec_stats stats;
    int64_t first[SEC_NONFINITE_KINDS]; /* row-major positions; INT64_MAX for none */
} sec_survey;

/* With `is_sealed`, SEC_DAMAGED if the checksum does not match; the survey is then still filled in. */
int sec_survey_tensor(sec_file *file, const sec_entry *entry, bool is_sealed, sec_survey *survey);

/* The counts of the finite values in `bins` equal steps from the least to the greatest. */
int sec_survey_histogram(sec_file *file, const sec_entry *entry, const sec_stats *stats, int bins, double *counts);

/* A bit for each kind of value that is not finite in a record or a list, given as text. */
unsigned sec_text_nonfinite(const char *text);

/* Begins a result with an entry's type and shape. */
sec_result *sec_entry_result(sec_report *report, const sec_entry *entry);
void sec_put_stats(sec_result *result, const sec_entry *entry, const sec_stats *stats);
void sec_put_position(sec_result *result, const char *key, const sec_entry *entry, int64_t position);

/* Whether a glob matches a name, or a group above it. A leading slash does not count, and a name matches itself. */
bool sec_glob_matches(const char *glob, const char *name);
bool sec_globs_match(const sec_words *globs, const char *name);

/* Fails for a glob that matches nothing. */
int sec_globs_are_used(const sec_words *globs, const sec_file *file);

#endif
