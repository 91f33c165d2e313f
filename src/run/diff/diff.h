/* What the files of the diff job share. */
#ifndef SEC_RUN_DIFF_DIFF_H
#define SEC_RUN_DIFF_DIFF_H

#include "run/inspect/inspect.h"
#include "store/tiles.h"
#include "verify/compare/distance.h"
#include "verify/compare/finding.h"

/* Entries of the two files that go by one name, once the renaming is done. Either may be missing. */
typedef struct {
    const char *name;
    sec_file *file; /* both */
    const sec_entry *entry[2];
} sec_pair;

/* diff_names.c: the pairs of tensors and links, or else of groups, that the settings select. */
int sec_diff_pairs(const sec_diff_settings *settings, const sec_words *globs, sec_file *files, bool of_groups,
                   sec_pool *pool, sec_pair **pairs, int64_t *count);
int sec_diff_tolerance(const sec_diff_settings *settings, const char *name, sec_tolerance *tolerance);

/* For each pair that lacks a side, a line on what it may have been renamed to, or NULL. */
int sec_diff_suggest(const sec_pair *pairs, int64_t count, sec_pool *pool, const char **suggestions);

/* diff_values.c. Hands both tensors to `visit`, box by box, until it returns false. They are numbers, or texts. */
typedef bool (*sec_pair_visitor)(void *context, const sec_tiles *tiles, const void *a, const void *b);
int sec_pair_walk(const sec_pair *pair, sec_pair_visitor visit, void *context);

/* Fills in the result for two entries that can be read. `severity` orders results, worst first. */
sec_verdict sec_diff_values(const sec_pair *pair, const sec_tolerance *tolerance, sec_result *result, double *severity);

/* diff_explain.c: names the pattern in two tensors that differ, or that have transposed shapes. */
void sec_diff_explain(const sec_pair *pair, const sec_distance *distance, sec_finding *finding);
bool sec_diff_is_transposed(const sec_pair *pair, const sec_tolerance *tolerance);

#endif
