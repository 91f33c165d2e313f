/* The checkpoints that one `scan` is given, and what it learns of each. */
#ifndef SEC_RUN_INSPECT_HISTORY_H
#define SEC_RUN_INSPECT_HISTORY_H

#include "core/option.h"
#include "store/file.h"

typedef struct {
    const char *name;
    double largest; /* magnitude of its finite values */
} sec_tensor_extent;

enum { SEC_UNKNOWN_COUNT = -1 };

/* How far training had come. Either count may be unknown. */
typedef struct {
    int64_t epoch;
    int64_t step;
} sec_training_time;

typedef enum { SEC_BY_RECORDED_STEP, SEC_BY_NAME, SEC_BY_AGE, SEC_AS_GIVEN } sec_checkpoint_order;

typedef struct {
    const char *path;
    bool has_siblings; /* `path` is a numbered shard that stands for all of them */
    const char *title; /* by which it is named */
    int position;      /* among the checkpoints as they were given */
    bool is_from_folder;
    double modified; /* in seconds */

    bool is_end_of_run; /* it is the weights in a folder whose other checkpoints are scanned on their own */

    sec_training_time recorded;
    sec_training_time named;
    sec_training_time time; /* by which it is sorted */
    bool is_placed_by_name; /* its time is that of the checkpoint before it */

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
    sec_checkpoint_order order;
} sec_history_of_run;

static inline bool sec_is_bad(const sec_scanned_checkpoint *checkpoint) {
    return checkpoint->findings > 0 || checkpoint->is_unreadable;
}

/* Adds the checkpoint at a path, or each of those in the folder of a run. */
int sec_add_checkpoints(sec_history_of_run *history, const char *path, sec_pool *pool);

/* Makes one checkpoint of shards that were given one by one. */
int sec_gather_shards(sec_history_of_run *history, sec_pool *pool);

void sec_history_of_run_free(sec_history_of_run *history);

#endif
