/* Reads a sharded model through its index: {"metadata": {...}, "weight_map": {"tensor": "shard.safetensors", ...}}
 * A shard that cannot be read makes its own tensors unreadable, and no others. */
#include "store/safetensors/sharded.h"

#include "store/cursor.h"
#include "store/decode.h"
#include "store/io.h"
#include "store/raw.h"
#include "store/safetensors/header.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool recognises(const sec_file *file, const unsigned char *head) {
    (void)file;

    const char *text = (const char *)head;
    text += sec_utf8_mark_size(text);
    return text[strspn(text, " \t\r\n")] == '{';
}

static int list_open_shard(sec_file *file, int descriptor, int64_t index) {
    struct stat info;
    if (fstat(descriptor, &info) != 0) return SEC_FAIL("%s", strerror(errno));

    const sec_shard shard = {.descriptor = descriptor, .size = info.st_size, .index = index};
    return sec_safetensors_list(file, &shard);
}

static int open_and_list_shard(sec_file *file, const char *name, int64_t index) {
    const char *path = sec_path_beside(file->path, name, &file->pool);
    if (!path) return SEC_FAILED;

    sec_safetensors_state *state = file->format_state;
    state->shard_paths[index] = path;

    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return SEC_FAIL("%s", strerror(errno));

    const int status = list_open_shard(file, descriptor, index);
    close(descriptor);
    return status;
}

/* Adds the entries of all of a shard's tensors, or of none. Returns why the shard cannot be read, or NULL if it can. */
static const char *add_shard(sec_file *file, const char *name, int64_t index) {
    const bool is_outside_folder = name[0] == '/' || strstr(name, "../");
    if (is_outside_folder && !file->options.follow)
        return sec_pool_print(&file->pool, "its shard %s lies outside the index's folder, which only --follow reads",
                              name);

    const int64_t entries_before = file->entries;
    if (open_and_list_shard(file, name, index) == 0) return NULL;

    file->entries = entries_before;
    return sec_pool_print(&file->pool, "its shard %s: %s", name, sec_message());
}

/* What is known of the shards that have been tried. JSON objects serve as hash tables, keyed by a shard's name. */
typedef struct {
    json_t *tensors;  /* for each shard, an object whose keys are the names of the tensors that it added */
    json_t *problems; /* for each shard that cannot be read, why */
} shard_catalogue;

/* Adds a shard's entries, and records the outcome in the catalogue. */
static int catalogue_shard(sec_file *file, const shard_catalogue *catalogue, const char *shard_name) {
    const int64_t first_entry = file->entries;
    const int64_t index = (int64_t)json_object_size(catalogue->tensors);
    const char *problem = add_shard(file, shard_name, index);
    if (problem && json_object_set_new(catalogue->problems, shard_name, json_string_nocheck(problem)) != 0)
        return SEC_FAIL("out of memory");

    json_t *tensors = json_object();
    for (int64_t k = first_entry; k < file->entries; k++)
        json_object_set_new(tensors, file->entry[k].name, json_true());
    if (json_object_set_new(catalogue->tensors, shard_name, tensors) != 0) return SEC_FAIL("out of memory");
    return 0;
}

/* Makes sure that a tensor of the weight map has an entry: the one from its shard, or else one that says why not. */
static int add_mapped_tensor(sec_file *file, const shard_catalogue *catalogue, const char *name,
                             const char *shard_name) {
    if (!shard_name) return SEC_FAIL("its weight_map gives no file for %s", name);
    if (!json_object_get(catalogue->tensors, shard_name)) SEC_TRY(catalogue_shard(file, catalogue, shard_name));

    const json_t *tensors = json_object_get(catalogue->tensors, shard_name);
    const char *entry_name = name + strspn(name, "/");
    if (json_object_get(tensors, entry_name)) return 0;

    const char *problem = json_string_value(json_object_get(catalogue->problems, shard_name));
    if (!problem) problem = sec_pool_print(&file->pool, "the index puts it in %s, which lacks it", shard_name);
    if (!problem) return SEC_FAILED;
    return sec_file_add_unreadable(file, name, problem);
}

static int list_index(sec_file *file, const json_t *index, const shard_catalogue *catalogue) {
    json_t *weight_map = json_object_get(index, "weight_map");
    if (!json_is_object(weight_map))
        return SEC_FAIL("it is JSON, but has no weight_map as the index of a sharded model does");

    /* There are no more shards than tensors. */
    sec_safetensors_state *state = file->format_state;
    state->shard_paths = SEC_NEW(&file->pool, const char *, (int64_t)json_object_size(weight_map));
    if (!state->shard_paths) return SEC_FAILED;

    const char *name;
    json_t *shard_name;
    json_object_foreach (weight_map, name, shard_name) {
        SEC_TRY(add_mapped_tensor(file, catalogue, name, json_string_value(shard_name)));
    }
    return sec_safetensors_keep_metadata(file, json_object_get(index, "metadata"));
}

static int open_file(sec_file *file) {
    file->format_state = SEC_NEW(&file->pool, sec_safetensors_state, 1);
    if (!file->format_state) return SEC_FAILED;

    json_t *index;
    SEC_TRY(sec_safetensors_load_json(file->descriptor, 0, file->size, &index));

    const shard_catalogue catalogue = {.tensors = json_object(), .problems = json_object()};
    const int status = list_index(file, index, &catalogue);
    json_decref(catalogue.problems);
    json_decref(catalogue.tensors);
    json_decref(index);
    return status;
}

/* A cursor's `format_state` is the descriptor of its tensor's shard. */
static int open_cursor(sec_cursor *cursor) {
    int *descriptor = malloc(sizeof *descriptor);
    if (!descriptor) return SEC_FAIL("out of memory");
    cursor->format_state = descriptor;

    const sec_safetensors_state *state = cursor->file->format_state;
    const char *path = state->shard_paths[cursor->entry->container];
    *descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (*descriptor < 0) return SEC_FAIL("its shard %s: %s", path, strerror(errno));
    return 0;
}

static void close_cursor(sec_cursor *cursor) {
    int *descriptor = cursor->format_state;
    if (*descriptor >= 0) close(*descriptor);
    free(descriptor);
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *values) {
    const int *descriptor = cursor->format_state;
    return sec_raw_read(cursor->entry, sec_file_source(descriptor), box, values);
}

const sec_format sec_sharded_format = {
    .recognises = recognises,
    .open = open_file,
    .attributes = sec_safetensors_attributes,
    .open_cursor = open_cursor,
    .close_cursor = close_cursor,
    .read = read_box,
};
