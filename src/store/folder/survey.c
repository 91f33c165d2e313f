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

/* A file with such an extension must be readable. One with any that is not listed here is told by its content. */
static const char *const tensor_extensions[] = {"safetensors", "pt",    "pth", "ckpt", "gguf", "h5",
                                                "hdf5",        "keras", "npy", "npz",  NULL};
static const char *const unread_extensions[] = {"onnx", "msgpack", "tflite", "pb",  "ot",     "mlmodel",
                                                "nemo", "engine",  "pte",    "pt2", "distcp", NULL};
static const char *const other_extensions[] = {"json", "jsonl", "txt",  "md",  "yaml", "yml",        "csv",
                                               "log",  "py",    "png",  "jpg", "jpeg", "wav",        "zip",
                                               "whl",  "xlsx",  "docx", "tmp", "part", "incomplete", NULL};

/* The usual names of a model's weights, the most preferred first. */
static const char *const weight_names[] = {"model", "diffusion_pytorch_model", "pytorch_model", "tf_model",
                                           "consolidated"};

typedef struct {
    const char *folder;
    int depth;
    sec_pool *pool;
    sec_survey *survey;
    json_t *claimed; /* a hash table of the shards that an index names, and of the stems of shards */
    bool has_index;
} surveyor;

static bool has_extension(const char *name, const char *const *extensions) {
    const char *extension = sec_extension_of(name);
    return sec_is_among(extensions, extension, strlen(extension));
}

static bool exists_in(const surveyor *job, const char *name) {
    const char *path = sec_path_in(job->folder, name, job->pool);
    return path && access(path, F_OK) == 0;
}

static bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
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
    job->has_index |= weight_map != NULL;
    json_decref(index);
    return is_something_else ? 0 : add_item(job, SEC_INDEXED_SHARDS, name);
}

typedef enum { USUAL_NAME, VARIANT_OF_USUAL_NAME, ONLY_IF_NO_OTHER, NOT_WEIGHTS } name_fitness;

/* How well an item would do as the model's weights. The fields count in their order, and less is better. */
typedef struct {
    name_fitness fitness;
    int format;
    int usual_name;
    bool is_sharded; /* as in transformers, a single file goes before shards */
} candidacy;

/* A variant is named like model.fp16. */
static candidacy candidacy_of_stem(const char *stem) {
    const size_t length = strcspn(stem, ".");
    const bool is_variant = stem[length] == '.';
    const bool has_other_suffix = is_variant && !sec_holds_any(stem + length, SEC_WORDS(".fp", ".bf", ".non_ema"));

    for (int k = 0; k < SEC_COUNT(weight_names) && !has_other_suffix; k++)
        if (strlen(weight_names[k]) == length && strncmp(stem, weight_names[k], length) == 0)
            return (candidacy){.fitness = is_variant ? VARIANT_OF_USUAL_NAME : USUAL_NAME, .usual_name = k};
    return (candidacy){.fitness = NOT_WEIGHTS};
}

static bool may_hold_tensors(const char *name, const char *path) {
    if (has_extension(name, tensor_extensions)) return true;
    if (has_extension(name, unread_extensions) || has_extension(name, other_extensions)) return false;

    const bool is_named_as_weights = has_extension(name, SEC_WORDS("bin")) && strstr(name, "pytorch_model");
    return is_named_as_weights || sec_has_binary_format(path);
}

/* Returns what a link leads to, from the folder, if the survey comes to that by itself; or else NULL. */
static const char *surveyed_target(const surveyor *job, const char *name) {
    struct stat info;
    char folder[PATH_MAX];
    char target[PATH_MAX];
    const char *path = sec_path_in(job->folder, name, job->pool);
    if (!path || lstat(path, &info) != 0 || !S_ISLNK(info.st_mode)) return NULL;
    if (!realpath(job->folder, folder) || !realpath(path, target)) return NULL;

    const size_t length = strlen(folder);
    const bool is_inside = strncmp(folder, target, length) == 0 && (target[length] == '\0' || target[length] == '/');
    if (!is_inside || strstr(target + length, "/.")) return NULL;
    return sec_pool_print(job->pool, "%s", target + length + (target[length] == '/'));
}

/* A link to a sibling, such as `latest`, would count that twice. If the link has the name of weights, it is what
 * counts. */
static void claim_link_or_target(surveyor *job, const char *name) {
    const char *target = surveyed_target(job, name);
    const char *stem = target ? sec_pool_print(job->pool, "%.*s", sec_stem_length(name), name) : NULL;
    if (!stem) return;

    const bool names_weights = candidacy_of_stem(stem).fitness != NOT_WEIGHTS && *sec_extension_of(name);
    json_object_set_new_nocheck(job->claimed, names_weights ? target : name, json_true());
}

static int add_subfolder(surveyor *job, const char *name, const char *path) {
    if (job->depth == SEC_MOST_FOLDER_DEPTH) return 0;

    sec_pool scratch = {0};
    sec_survey inner;
    const bool is_unreadable = sec_survey_folder(path, job->depth + 1, &scratch, &inner) != 0;
    const bool is_unfinished = inner.unread && has_extension(inner.unread, SEC_WORDS("distcp"));
    const bool holds_tensors = is_unreadable || is_unfinished || inner.items > 0 || inner.is_distributed;

    int64_t steps = 0;
    for (int64_t k = 0; k < inner.items; k++) steps += inner.item[k].is_step;
    sec_pool_free(&scratch);

    /* The cache of the Hugging Face hub has each file once more, under its hash. */
    if (!holds_tensors || (strcmp(name, "blobs") == 0 && exists_in(job, "snapshots"))) return 0;

    SEC_TRY(add_item(job, SEC_SUBFOLDER, name));
    job->survey->item[job->survey->items - 1].holds_run =
        steps > 0 && sec_has_step_word(name) && !sec_names_a_step(name, false);
    return 0;
}

static int add_other(surveyor *job, const char *name) {
    const char *path = sec_path_in(job->folder, name, job->pool);
    if (!path) return SEC_FAILED;
    if (json_object_get(job->claimed, name)) return 0;

    if (is_folder(path)) return add_subfolder(job, name, path);

    const bool is_own_shard = job->survey->is_distributed && has_extension(name, SEC_WORDS("distcp"));
    if (has_extension(name, unread_extensions) && !is_own_shard)
        job->survey->unread = sec_pool_print(job->pool, "%s", name);
    if (!may_hold_tensors(name, path)) return 0;

    sec_shard_number shard;
    if (!sec_find_shard_number(name, &shard)) return add_item(job, SEC_LONE_FILE, name);
    if (claim_series(job, name, sec_extension_of(name))) return add_item(job, SEC_NUMBERED_SHARDS, name);

    if (job->has_index) job->survey->unindexed = sec_pool_print(job->pool, "%s", name);
    return 0;
}

/* A trainer that dies while it saves leaves a file or a folder with no tensors, which is named like the others. */
static int add_if_unfinished(surveyor *job, const char *name) {
    if (!sec_has_step_word(name) || json_object_get(job->claimed, name)) return 0;

    const sec_folder_item *sibling = NULL;
    for (int64_t k = 0; k < job->survey->items; k++) {
        const sec_folder_item *item = &job->survey->item[k];
        if (strcmp(item->name, name) == 0) return 0;
        if (item->kind != SEC_NUMBERED_SHARDS && sec_differ_only_in_digits(item->name, name)) sibling = item;
    }
    return sibling && strpbrk(name, "0123456789") ? add_item(job, sibling->kind, name) : 0;
}

static int compare_items(const void *a, const void *b) {
    return sec_name_order(((const sec_folder_item *)a)->name, ((const sec_folder_item *)b)->name);
}

static int add_items(surveyor *job, struct dirent *const *names, int count) {
    sec_survey *survey = job->survey;
    survey->item = SEC_NEW(job->pool, sec_folder_item, count);
    if (!survey->item) return SEC_FAILED;

    for (int k = 0; k < count; k++) claim_link_or_target(job, names[k]->d_name);
    for (int k = 0; k < count; k++)
        if (sec_is_index_name(names[k]->d_name)) SEC_TRY(add_index(job, names[k]->d_name));
    for (int k = 0; k < count; k++)
        if (!sec_is_index_name(names[k]->d_name)) SEC_TRY(add_other(job, names[k]->d_name));
    for (int k = 0; k < count; k++) SEC_TRY(add_if_unfinished(job, names[k]->d_name));

    qsort(survey->item, (size_t)survey->items, sizeof *survey->item, compare_items);
    return 0;
}

static int preference_of_format(const char *suffix) {
    if (strstr(suffix, "safetensors")) return 0;
    return sec_holds_any(suffix, SEC_WORDS("bin", "pt", "ckpt")) ? 1 : 2;
}

static candidacy candidacy_of(const sec_folder_item *item) {
    if (!item || item->kind == SEC_SUBFOLDER) return (candidacy){.fitness = NOT_WEIGHTS};

    candidacy own = candidacy_of_stem(item->stem);
    own.format = preference_of_format(item->name + strlen(item->stem));
    own.is_sharded = item->kind != SEC_LONE_FILE;

    const bool could_be_model =
        (own.is_sharded && !sec_names_a_step(item->stem, true)) || strcmp(item->stem, "adapter_model") == 0;
    if (own.fitness == NOT_WEIGHTS && could_be_model) own.fitness = ONLY_IF_NO_OTHER;
    return own;
}

static bool is_better(candidacy a, candidacy b) {
    if (a.fitness != b.fitness || a.fitness == NOT_WEIGHTS) return a.fitness < b.fitness;
    if (a.format != b.format) return a.format < b.format;
    if (a.usual_name != b.usual_name) return a.usual_name < b.usual_name;
    return a.is_sharded < b.is_sharded;
}

static void assign_roles(sec_survey *survey, bool is_pipeline) {
    sec_folder_item *end = survey->item + survey->items;
    for (const sec_folder_item *item = survey->item; item < end; item++)
        if (is_better(candidacy_of(item), candidacy_of(survey->weights))) survey->weights = item;

    for (sec_folder_item *item = survey->item; item < end; item++) {
        if (item == survey->weights) continue;

        item->is_other_copy = candidacy_of(item).fitness < ONLY_IF_NO_OTHER;
        const bool is_named_as_step = !is_pipeline && sec_names_a_step(item->stem, survey->weights != NULL);
        item->is_step = !item->is_other_copy && (is_named_as_step || item->holds_run);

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

    struct dirent **names;
    const int count = scandir(path, &names, is_visible, alphasort);
    if (count < 0) return SEC_FAIL("%s", strerror(errno));

    job.claimed = json_object();
    const int status = add_items(&job, names, count);
    json_decref(job.claimed);
    for (int k = 0; k < count; k++) free(names[k]);
    free((void *)names);

    /* The diffusers package keeps each model of a pipeline in a subfolder. */
    if (status == 0 && !survey->is_distributed) assign_roles(survey, exists_in(&job, "model_index.json"));
    return status;
}
