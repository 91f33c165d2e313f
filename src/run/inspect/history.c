#include "run/inspect/history.h"

#include "core/text.h"
#include "store/folder/names.h"
#include "store/folder/survey.h"
#include "store/io.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char DIGITS[] = "0123456789";

/* The names under which trainers record their step, the most trusted first. */
static const char *const step_names[] = {"step",     "global_step", "global_steps", "iteration",
                                         "iter_num", "steps",       "epoch"};

/* ---- Finding them ---- */

static int add_one(sec_history_of_run *history, sec_scanned_checkpoint checkpoint) {
    struct stat info;
    if (stat(checkpoint.path, &info) == 0)
        checkpoint.modified = (double)info.st_mtim.tv_sec + 1e-9 * (double)info.st_mtim.tv_nsec;
    checkpoint.title = checkpoint.path;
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
    const bool is_step = item->is_step && sec_has_step_word(item->stem);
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
    return survey.weights ? add_one(history, (sec_scanned_checkpoint){.path = path, .is_from_folder = true}) : 0;
}

int sec_add_checkpoints(sec_history_of_run *history, const char *path, sec_pool *pool) {
    return add_from(history, path, 0, pool);
}

/* ---- Their steps ---- */

/* The Trainer of the transformers package keeps the step in a file of its own. */
static bool read_trainer_state(const sec_file *file, int64_t *step) {
    sec_pool pool = {0};
    const char *path = sec_path_in(file->path, "trainer_state.json", &pool);
    json_t *state = file->is_folder && path ? json_load_file(path, 0, NULL) : NULL;
    sec_pool_free(&pool);

    const json_t *recorded = json_object_get(state, "global_step");
    const bool has_step = json_is_integer(recorded);
    *step = json_integer_value(recorded);
    json_decref(state);
    return has_step;
}

int sec_read_recorded_step(sec_scanned_checkpoint *checkpoint, sec_file *file) {
    checkpoint->has_recorded_step = read_trainer_state(file, &checkpoint->step);

    for (int k = 0; k < SEC_COUNT(step_names) && !checkpoint->has_recorded_step; k++) {
        const char *text;
        SEC_TRY(sec_file_attribute(file, &file->entry[0], step_names[k], &file->pool, &text));
        checkpoint->has_recorded_step = text && sec_parse_integer(text, &checkpoint->step) && checkpoint->step >= 0;
    }
    return 0;
}

/* Returns a title without the folders that all titles share. */
static const char *own_part_of(const char *title, size_t shared_length) {
    const char *own = title + SEC_MIN(shared_length, strlen(title));
    while (own > title && own[-1] != '/') own--;
    return own;
}

/* Returns the number after the word "step" or "iter", or else the first, in the part of a title that is its own. */
static bool find_step_in_name(const char *title, size_t shared_length, int64_t *step) {
    static const char *const words[] = {"step", "iter"};
    const char *own = own_part_of(title, shared_length);

    const char *end = own + strlen(own) - strlen(sec_extension_of(sec_file_name(own)));
    sec_shard_number shard;
    if (sec_find_shard_number(own, &shard)) end = own + shard.start;

    const char *from = title + SEC_MIN(shared_length, strlen(title));
    while (from > own && isdigit((unsigned char)from[-1])) from--;
    for (int k = 0; k < SEC_COUNT(words); k++) {
        const char *word = strcasestr(own, words[k]);
        if (word && word + strcspn(word, DIGITS) >= from && word + strcspn(word, DIGITS) < end) from = word;
    }

    const char *number = from + strcspn(from, DIGITS);
    *step = strtoll(number, NULL, 10);
    return number < end;
}

static size_t shared_length_of(const sec_history_of_run *history) {
    const char *first = history->checkpoint[0].title;
    size_t length = strlen(first);
    for (int64_t k = 1; k < history->count; k++) {
        size_t same = 0;
        while (same < length && history->checkpoint[k].title[same] == first[same]) same++;
        length = same;
    }
    return length;
}

/* The 2 of "gpt2" is no step. A number is one if a word says so, or if another name differs only in its numbers. */
static bool is_in_series(const sec_history_of_run *history, const sec_scanned_checkpoint *own, size_t shared_length) {
    if (sec_has_step_word(own_part_of(own->title, shared_length))) return true;

    for (const sec_scanned_checkpoint *other = history->checkpoint; other < history->checkpoint + history->count;
         other++)
        if (other != own && sec_differ_only_in_digits(own->title, other->title)) return true;
    return false;
}

/* Returns how many have a step, and chooses the name of the order. */
static int64_t settle_steps(sec_history_of_run *history) {
    sec_scanned_checkpoint *end = history->checkpoint + history->count;
    bool are_all_recorded = true;
    for (const sec_scanned_checkpoint *own = history->checkpoint; own < end; own++)
        if (!own->has_recorded_step) are_all_recorded = false;

    int64_t with_steps = 0;
    const size_t shared_length = shared_length_of(history);
    for (sec_scanned_checkpoint *own = history->checkpoint; own < end; own++) {
        int64_t named = 0;
        const bool takes_name = !are_all_recorded && is_in_series(history, own, shared_length) &&
                                find_step_in_name(own->title, shared_length, &named);
        if (takes_name) own->step = named;
        own->has_step = takes_name || own->has_recorded_step;
        with_steps += own->has_step;
    }

    history->order = are_all_recorded ? "step" : "name";
    return with_steps;
}

/* ---- Their order ---- */

/* One with no step is taken for a final one, unless its name says that it is the first. */
static int era_of(const sec_scanned_checkpoint *checkpoint) {
    if (checkpoint->has_step) return 0;
    return sec_holds_any(sec_file_name(checkpoint->title), "init ") ? -1 : 1;
}

static int compare_by_step(const void *left, const void *right) {
    const sec_scanned_checkpoint *a = left;
    const sec_scanned_checkpoint *b = right;
    if (era_of(a) != era_of(b)) return era_of(a) - era_of(b);
    if (a->has_step && a->step != b->step) return a->step > b->step ? 1 : -1;

    const bool are_named = a->has_step && !(a->has_recorded_step && b->has_recorded_step);
    const int by_name = are_named ? sec_name_order(a->title, b->title) : 0;
    return by_name ? by_name : a->position - b->position;
}

static int compare_by_time(const void *left, const void *right) {
    const sec_scanned_checkpoint *a = left;
    const sec_scanned_checkpoint *b = right;
    if (a->modified != b->modified) return a->modified > b->modified ? 1 : -1;
    return a->position - b->position;
}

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
static int gather_shards(sec_history_of_run *history, sec_pool *pool) {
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

int sec_sort_checkpoints(sec_history_of_run *history, sec_pool *pool) {
    SEC_TRY(gather_shards(history, pool));
    if (history->count < 2) return 0;

    if (settle_steps(history) >= 2) {
        qsort(history->checkpoint, (size_t)history->count, sizeof *history->checkpoint, compare_by_step);
        return 0;
    }

    for (int64_t k = 0; k < history->count; k++) history->checkpoint[k].has_step = false;
    history->order = history->checkpoint[0].is_from_folder ? "time" : "given";
    if (history->checkpoint[0].is_from_folder)
        qsort(history->checkpoint, (size_t)history->count, sizeof *history->checkpoint, compare_by_time);
    return 0;
}

void sec_history_of_run_free(sec_history_of_run *history) {
    for (int64_t k = 0; k < history->count; k++) free(history->checkpoint[k].extent);
    free(history->checkpoint);
}
