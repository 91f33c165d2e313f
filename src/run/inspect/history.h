/* The checkpoints that one `scan` is given, and what it learns of each. */
#ifndef SEC_RUN_INSPECT_HISTORY_H
#define SEC_RUN_INSPECT_HISTORY_H

#include "core/option.h"
#include "store/file.h"

typedef struct {
    const char *name;
    double largest; /* magnitude of its finite values */
} sec_tensor_extent;

typedef struct {
    const char *path;
    bool has_siblings; /* `path` is a numbered shard that stands for all of them */
    const char *title; /* by which it is named */
    int position;      /* among the checkpoints as they were given */
    bool is_from_folder;
    double modified; /* in seconds */

    bool has_recorded_step;
    bool has_step; /* from there, or from its name */
    int64_t step;

    int64_t tensors;
    int64_t findings;
    char finding_names[512];
    const char *first_bad_file; /* among shards that were given one by one */
    bool is_unreadable;         /* in part or whole */
    bool is_inconclusive;

    /* Of its floats. */
    sec_tensor_extent *extent; /* it owns this array */
    int64_t extents;
    long double sum_of_squares;
} sec_scanned_checkpoint;

/* It starts as {0}. */
typedef struct {
    sec_scanned_checkpoint *checkpoint;
    int64_t count;
    const char *order; /* how they have been sorted, as a keyword */
} sec_history_of_run;

static inline bool sec_is_bad(const sec_scanned_checkpoint *checkpoint) {
    return checkpoint->findings > 0 || checkpoint->is_unreadable;
}

/* Adds the checkpoint at a path, or each of those in the folder of a run. */
int sec_add_checkpoints(sec_history_of_run *history, const char *path, sec_pool *pool);

/* Reads the step that a checkpoint records, in an attribute or in a file beside it. */
int sec_read_recorded_step(sec_scanned_checkpoint *checkpoint, sec_file *file);

/* Makes one checkpoint of shards that were given one by one, and sorts all of them from the earliest to the latest. */
int sec_sort_checkpoints(sec_history_of_run *history, sec_pool *pool);

void sec_history_of_run_free(sec_history_of_run *history);

#endif
