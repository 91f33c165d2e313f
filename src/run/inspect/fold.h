/* The rows of `ls --depth`, each of which sums up the tensors whose names start alike. */
#ifndef SEC_RUN_INSPECT_FOLD_H
#define SEC_RUN_INSPECT_FOLD_H

#include "core/result.h"
#include "run/common/tensor_summary.h"

#include <jansson.h>

typedef struct {
    const char *name;
    char types[64]; /* as "f32, i64" */
    int64_t tensors;
    double values;
    double bytes;
    sec_stats stats;
} sec_folded_row;

/* It starts as {.depth = ...}. */
typedef struct {
    int64_t depth;
    sec_folded_row *row;
    int64_t rows;
    json_t *position_of_name;
    sec_pool pool;
} sec_fold;

/* `stats` is NULL for a tensor whose values were not read. */
int sec_fold_add(sec_fold *fold, const sec_entry *entry, const sec_stats *stats);

/* Adds a result for each row. */
void sec_fold_report(const sec_fold *fold, bool has_stats, sec_report *report);

void sec_fold_free(sec_fold *fold);

#endif
