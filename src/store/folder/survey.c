#include "store/folder/survey.h"

#include "store/folder/names.h"
#include "store/format_table.h"
#include "store/io.h"
#include "store/name_order.h"
#include "store/parts.h"
#include "store/safetensors/header.h"
#include "store/torch/distributed.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file with one of the first extensions must be readable. One with the second, or with none, is told by content. */
static const char TENSOR_EXTENSIONS[] = "safetensors pt pth ckpt gguf h5 hdf5 keras npy npz ";
static const char LOOSE_EXTENSIONS[] = "bin pkl tar  ";
static const char UNREAD_EXTENSIONS[] = "onnx msgpack tflite pb ot mlmodel nemo engine pte distcp ";

/* The usual names of a model's weights, and their formats, the most preferred first. */
static const char *const weight_names[] = {"model", "diffusion_pytorch_model", "pytorch_model", "tf_model",
                                           "consolidated"};
static const char *const weight_formats[] = {"safetensors ", "bin pt pth ckpt ", "gguf "};

/* A lower rank is preferred. Those from WEAK_RANK on are the model only if nothing else is. */
enum { VARIANT_RANK = 100, WEAK_RANK = 1000, NOT_WEIGHTS = INT_MAX };

typedef struct {
    const char *folder;
    int depth;
    sec_pool *pool;
    sec_survey *survey;
    json_t *claimed; /* a hash table of the shards that an index names, and of the stems of shards */
} surveyor;

static bool has_extension(const char *name, const char *extensions) {
    const char *extension = sec_extension_of(name);
    return sec_is_among(extensions, extension, strlen(extension));
}

static bool exists_in(const surveyor *job, const char *name) {
    const char *path = sec_path_in(job->folder, name, job->pool);
    return path && access(path, F_OK) == 0;
}

static int add_item(surveyor *job, sec_item_kind kind, const char *name) {
    sec_folder_item *item = &job->survey->item[job->survey->items];
    const int stem_length = kind == SEC_SUBFOLDER ? (int)strlen(name) : sec_stem_length(name);
    *item = (sec_folder_item){
        .kind = kind,
        .name = sec_pool_print(job->pool, "%s", name),
        .stem = sec_pool_print(job->pool, "%.*s", stem_length, name),
        .path = sec_path_in(job->folder, name, job->pool),
    };
    job->survey->items++;
    return job->pool->failed ? SEC_FAILED : 0;
}

/* Returns whether this is the first claim of the numbered shards with a name's stem and an extension. */
static bool claim_series(surveyor *job, const char *name, const char *extension) {
    const char *key = sec_pool_print(job->pool, "%.*s/%s", sec_stem_length(name), name, extension);
    if (!key || json_object_get(job->claimed, key)) return false;

    json_object_set_new_nocheck(job->claimed, key, json_true());
    return true;
}

/* An index that cannot be read is an item all the same, so that opening it says why. */
static int add_index(surveyor *job, const char *name) {
    sec_file file = {.path = sec_path_in(job->folder, name, job->pool), .descriptor = -1};
    json_t *index = NULL;
    if (file.path && sec_file_hold(&file) == 0) sec_safetensors_load_json(file.descriptor, 0, file.size, &index);
    sec_file_close(&file);

    const char *tensor;
    json_t *shard;
    json_t *weight_map = json_object_get(index, "weight_map");
    json_object_foreach (weight_map, tensor, shard) {
        const char *shard_name = json_string_value(shard);
        if (!shard_name || json_object_get(job->claimed, shard_name)) continue;

        json_object_set_new(job->claimed, shard_name, json_true());
        claim_series(job, shard_name, sec_extension_of(shard_name));
    }

    const bool is_something_else = index && !weight_map;
    json_decref(index);
    return is_something_else ? 0 : add_item(job, SEC_INDEXED_SHARDS, name);
}

static int rank_of_name(const char *stem) {
    const size_t length = strcspn(stem, ".");
    const bool is_variant = stem[length] == '.';
    if (is_variant && !sec_holds_any(stem + length, ".fp .bf .non_ema .ema ")) return NOT_WEIGHTS;

    for (int k = 0; k < SEC_COUNT(weight_names); k++)
        if (strlen(weight_names[k]) == length && strncmp(stem, weight_names[k], length) == 0)
            return is_variant ? VARIANT_RANK + k : k;
    return NOT_WEIGHTS;
}

static bool may_hold_tensors(const surveyor *job, const char *name, const char *path) {
    if (has_extension(name, TENSOR_EXTENSIONS)) return true;
    if (!has_extension(name, LOOSE_EXTENSIONS)) return false;

    const char *stem = sec_pool_print(job->pool, "%.*s", sec_stem_length(name), name);
    const bool is_named_as_weights = stem && has_extension(name, "bin ") && strstr(stem, "pytorch_model");
    return is_named_as_weights || sec_has_binary_format(path);
}

/* A link to a sibling, such as `latest`, would count that twice. */
static bool links_to_sibling(const surveyor *job, const char *path) {
    struct stat info;
    char folder[PATH_MAX];
    char target[PATH_MAX];
    if (lstat(path, &info) != 0 || !S_ISLNK(info.st_mode)) return false;
    if (!realpath(job->folder, folder) || !realpath(path, target)) return false;

    const size_t length = strlen(folder);
    return strncmp(folder, target, length) == 0 && (target[length] == '\0' || target[length] == '/');
}

static int add_subfolder(surveyor *job, const char *name, const char *path) {
    if (job->depth == SEC_MOST_FOLDER_DEPTH) return 0;

    sec_pool scratch = {0};
    sec_survey inner;
    const bool is_unreadable = sec_survey_folder(path, job->depth + 1, &scratch, &inner) != 0;
    const bool is_unfinished = inner.unread && has_extension(inner.unread, "distcp ");
    const bool holds_tensors = is_unreadable || is_unfinished || inner.items > 0 || inner.is_distributed;
    sec_pool_free(&scratch);

    /* A trainer that dies while it saves may leave a checkpoint with nothing in it. */
    const bool is_checkpoint = sec_names_a_step(name, true) && sec_holds_any(name, "checkpoint- checkpoint_ ");
    return holds_tensors || is_checkpoint ? add_item(job, SEC_SUBFOLDER, name) : 0;
}

static int add_other(surveyor *job, const char *name) {
    const char *path = sec_path_in(job->folder, name, job->pool);
    if (!path) return SEC_FAILED;
    if (json_object_get(job->claimed, name) || links_to_sibling(job, path)) return 0;

    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) return add_subfolder(job, name, path);
    if (has_extension(name, UNREAD_EXTENSIONS)) job->survey->unread = sec_pool_print(job->pool, "%s", name);
    if (!may_hold_tensors(job, name, path)) return 0;

    sec_shard_number shard;
    if (!sec_find_shard_number(name, &shard)) return add_item(job, SEC_LONE_FILE, name);
    return claim_series(job, name, sec_extension_of(name)) ? add_item(job, SEC_NUMBERED_SHARDS, name) : 0;
}

static int compare_items(const void *a, const void *b) {
    return sec_name_order(((const sec_folder_item *)a)->name, ((const sec_folder_item *)b)->name);
}

static int add_items(surveyor *job, struct dirent *const *names, int count) {
    sec_survey *survey = job->survey;
    survey->item = SEC_NEW(job->pool, sec_folder_item, count);
    if (!survey->item) return SEC_FAILED;

    for (int k = 0; k < count; k++)
        if (sec_is_index_name(names[k]->d_name)) SEC_TRY(add_index(job, names[k]->d_name));
    for (int k = 0; k < count; k++)
        if (!sec_is_index_name(names[k]->d_name)) SEC_TRY(add_other(job, names[k]->d_name));

    qsort(survey->item, (size_t)survey->items, sizeof *survey->item, compare_items);
    return 0;
}

/* As in transformers, a single file goes before shards. */
static int rank_as_weights(const sec_folder_item *item) {
    if (item->kind == SEC_SUBFOLDER) return NOT_WEIGHTS;

    const int of_name = rank_of_name(item->stem);
    const bool is_sharded = item->kind != SEC_LONE_FILE;
    const bool is_weak =
        (is_sharded && !sec_names_a_step(item->stem, true)) || strcmp(item->stem, "adapter_model") == 0;
    if (of_name == NOT_WEIGHTS && !is_weak) return NOT_WEIGHTS;

    int of_format = 0;
    while (of_format < SEC_COUNT(weight_formats) &&
           !sec_holds_any(item->name + strlen(item->stem), weight_formats[of_format]))
        of_format++;
    return (of_name == NOT_WEIGHTS ? WEAK_RANK : of_name) + 2 * SEC_COUNT(weight_names) * of_format + is_sharded;
}

static void assign_roles(sec_survey *survey, bool is_pipeline) {
    sec_folder_item *end = survey->item + survey->items;
    for (const sec_folder_item *item = survey->item; item < end; item++) {
        const int best = survey->weights ? rank_as_weights(survey->weights) : NOT_WEIGHTS;
        if (rank_as_weights(item) < best) survey->weights = item;
    }

    for (sec_folder_item *item = survey->item; item < end; item++) {
        if (item == survey->weights) continue;

        item->is_other_copy = rank_as_weights(item) < WEAK_RANK;
        item->is_step = !item->is_other_copy && !is_pipeline && sec_names_a_step(item->stem, survey->weights != NULL);

        const bool may_hold_run = item->kind == SEC_SUBFOLDER && !survey->weights && !is_pipeline;
        if (item->is_step || may_hold_run) survey->is_run = true;
    }
}

static int is_visible(const struct dirent *name) {
    return name->d_name[0] != '.';
}

int sec_survey_folder(const char *path, int depth, sec_pool *pool, sec_survey *survey) {
    *survey = (sec_survey){0};
    surveyor job = {.folder = path, .depth = depth, .pool = pool, .survey = survey};
    survey->is_distributed = exists_in(&job, SEC_DISTRIBUTED_METADATA);
    if (survey->is_distributed) return 0;

    struct dirent **names;
    const int count = scandir(path, &names, is_visible, alphasort);
    if (count < 0) return SEC_FAIL("%s", strerror(errno));

    job.claimed = json_object();
    const int status = add_items(&job, names, count);
    json_decref(job.claimed);
    for (int k = 0; k < count; k++) free(names[k]);
    free((void *)names);

    /* The diffusers package keeps each model of a pipeline in a subfolder. */
    if (status == 0) assign_roles(survey, exists_in(&job, "model_index.json"));
    return status;
}
