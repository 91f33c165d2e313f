/* Sorts out what a folder holds, mostly by names: a model's weights, what stands beside them, and a run's checkpoints.
 */
#ifndef SEC_STORE_FOLDER_SURVEY_H
#define SEC_STORE_FOLDER_SURVEY_H

#include "core/pool.h"

/* The limit that secant-limits(7) states. */
enum { SEC_MOST_FOLDER_DEPTH = 6 };

typedef enum { SEC_LONE_FILE, SEC_INDEXED_SHARDS, SEC_NUMBERED_SHARDS, SEC_SUBFOLDER } sec_item_kind;

/* Something that may hold tensors. */
typedef struct {
    sec_item_kind kind;
    const char *name; /* of numbered shards: that of the first which is there */
    const char *stem;
    const char *path;
    bool is_other_copy; /* of the weights, in another format or precision */
    bool is_step;       /* one checkpoint of a run, or with `holds_run` a folder of them */
    bool holds_run;
} sec_folder_item;

typedef struct {
    sec_folder_item *item; /* in the order of their names */
    int64_t items;
    const sec_folder_item *weights; /* NULL if no item is plainly the model */

    bool is_distributed; /* it is one checkpoint of torch.distributed.checkpoint, and its items stand beside that */
    bool is_run;
    const char *unread;    /* the name of a file of tensors in a format that is not read; or NULL */
    const char *unindexed; /* that of a shard which no index names; or NULL */
} sec_survey;

/* `depth` counts the folders above this one that have been entered. */
int sec_survey_folder(const char *path, int depth, sec_pool *pool, sec_survey *survey);

#endif
