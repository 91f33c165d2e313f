#include "run/inspect/history.h"

#include "core/text.h"
#include "store/folder/names.h"
#include "store/folder/survey.h"
#include "store/io.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char DIGITS[] = "0123456789";

/* ---- Finding them ---- */

static int add_one(sec_history_of_run *history, sec_scanned_checkpoint checkpoint) {
    struct stat info;
    if (stat(checkpoint.path, &info) == 0)
        checkpoint.modified = (double)info.st_mtim.tv_sec + 1e-9 * (double)info.st_mtim.tv_nsec;
    checkpoint.title = checkpoint.path;
    checkpoint.recorded = (sec_training_time){SEC_UNKNOWN_COUNT, SEC_UNKNOWN_COUNT};
    checkpoint.position = (int)history->count;

    SEC_TRY(sec_grow(&history->checkpoint, history->count, sizeof checkpoint));
    history->checkpoint[history->count] = checkpoint;
    history->count++;
    return 0;
}

static bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static int add_from(sec_history_of_run *history, const char *path, int depth, sec_pool *pool);

/* A subfolder with a step in its name is a checkpoint, whatever it holds. Another may be a run of its own. */
static int add_item(sec_history_of_run *history, const sec_folder_item *item, int depth, sec_pool *pool) {
    const bool is_step = item->is_step && !item->holds_run && sec_has_step_word(item->stem);
    if (item->kind == SEC_SUBFOLDER && !is_step) return add_from(history, item->path, depth + 1, pool);

    const bool has_siblings = item->kind == SEC_NUMBERED_SHARDS;
    return add_one(history,
                   (sec_scanned_checkpoint){.path = item->path, .has_siblings = has_siblings, .is_from_folder = true});
}

/* Weights in the run's own folder are its final checkpoint. */
static int add_from(sec_history_of_run *history, const char *path, int depth, sec_pool *pool) {
    const sec_scanned_checkpoint itself = {.path = path, .is_from_folder = depth > 0};
    sec_survey survey;
    if (!is_folder(path) || sec_survey_folder(path, depth, pool, &survey) != 0 || !survey.is_run)
        return add_one(history, itself);

    for (const sec_folder_item *item = survey.item; item < survey.item + survey.items; item++)
        if (item->is_step || !survey.weights) SEC_TRY(add_item(history, item, depth, pool));
    return survey.weights
               ? add_one(history, (sec_scanned_checkpoint){.path = path, .is_from_folder = true, .is_end_of_run = true})
               : 0;
}

int sec_add_checkpoints(sec_history_of_run *history, const char *path, sec_pool *pool) {
    return add_from(history, path, 0, pool);
}

/* ---- Shards that were given one by one ---- */

static bool are_shards_of_one(const char *a, const char *b) {
    sec_shard_number of_a;
    sec_shard_number of_b;
    const char *a_name = sec_file_name(a);
    const char *b_name = sec_file_name(b);
    if (!sec_find_shard_number(a_name, &of_a) || !sec_find_shard_number(b_name, &of_b)) return false;

    const size_t before = (size_t)(a_name - a) + (size_t)of_a.start;
    const bool start_alike = (size_t)(b_name - b) + (size_t)of_b.start == before && strncmp(a, b, before) == 0;
    return start_alike && strcmp(a_name + of_a.start + of_a.digits, b_name + of_b.start + of_b.digits) == 0;
}

static int merge_shard(sec_scanned_checkpoint *whole, sec_scanned_checkpoint *shard) {
    if (!whole->first_bad_file) whole->first_bad_file = shard->first_bad_file;
    if (whole->findings == 0) SEC_PRINT(whole->finding_names, "%s", shard->finding_names);

    whole->tensors += shard->tensors;
    whole->findings += shard->findings;
    whole->is_unreadable |= shard->is_unreadable;
    whole->is_inconclusive |= shard->is_inconclusive;
    whole->sum_of_squares += shard->sum_of_squares;

    for (int64_t k = 0; k < shard->extents; k++) {
        SEC_TRY(sec_grow(&whole->extent, whole->extents, sizeof *whole->extent));
        whole->extent[whole->extents] = shard->extent[k];
        whole->extents++;
    }
    return 0;
}

/* Shards are named by their folder if they are its model, and otherwise by a glob. */
static int name_shards(sec_scanned_checkpoint *checkpoint, sec_pool *pool) {
    const char *path = checkpoint->path;
    const char *name = sec_file_name(path);
    sec_shard_number shard;
    if (!sec_find_shard_number(name, &shard)) return 0;

    const int folder_length = (int)(name - path);
    const bool is_model =
        folder_length > 1 && strcspn(name, DIGITS) == (size_t)shard.start && !checkpoint->has_siblings;
    checkpoint->title = is_model ? sec_pool_print(pool, "%.*s", folder_length - 1, path)
                                 : sec_pool_print(pool, "%.*s*%s", folder_length + shard.start, path,
                                                  name + shard.start + shard.digits);
    return checkpoint->title ? 0 : SEC_FAILED;
}

/* A file in a folder that has no tensors, such as a trainer's arguments, is no checkpoint. */
int sec_gather_shards(sec_history_of_run *history, sec_pool *pool) {
    int64_t kept = 0;
    int status = 0;
    for (int64_t k = 0; k < history->count; k++) {
        sec_scanned_checkpoint own = history->checkpoint[k];
        int64_t whole = 0;
        while (whole < kept && !are_shards_of_one(history->checkpoint[whole].path, own.path)) whole++;

        const bool is_empty = own.is_from_folder && own.tensors == 0 && !sec_is_bad(&own) && !own.is_inconclusive;
        if (whole < kept || is_empty) {
            if (!is_empty) status |= merge_shard(&history->checkpoint[whole], &own);
            free(own.extent);
            continue;
        }

        status |= name_shards(&own, pool);
        history->checkpoint[kept] = own;
        kept++;
    }

    history->count = kept;
    return status;
}

void sec_history_of_run_free(sec_history_of_run *history) {
    for (int64_t k = 0; k < history->count; k++) free(history->checkpoint[k].extent);
    free(history->checkpoint);
}
