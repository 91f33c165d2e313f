/* Reads a sharded model through its index: {"metadata": {...}, "weight_map": {"tensor": "shard.safetensors", ...}}
 * The shards may have any format. One that cannot be read makes its own tensors unreadable, and no others. */
#include "store/safetensors/sharded.h"

#include "store/decode.h"
#include "store/io.h"
#include "store/parts.h"
#include "store/safetensors/header.h"

#include <string.h>

static bool recognises(const sec_file *file, const unsigned char *head) {
    (void)file;

    const char *text = (const char *)head;
    text += sec_utf8_mark_size(text);
    return text[strspn(text, " \t\r\n")] == '{';
}

/* JSON objects serve as hash tables. */
typedef struct {
    sec_file *file;
    json_t *weight_map;
    json_t *problems; /* for each shard that has been tried: why it cannot be read, or null */
    json_t *added;    /* the names of the tensors so far */
} lister;

/* A tensor that the index puts in another shard is a stale copy. One that it does not name is kept. */
static int adopt_tensors(const lister *job, sec_file *shard, const char *shard_name) {
    for (const sec_entry *entry = shard->entry + 1; entry < shard->entry + shard->entries; entry++) {
        const char *mapped = json_string_value(json_object_get(job->weight_map, entry->name));
        if (entry->kind == SEC_GROUP || (mapped && strcmp(mapped, shard_name) != 0)) continue;

        SEC_TRY(sec_file_adopt(job->file, shard, entry, ""));
        if (json_object_set_new_nocheck(job->added, entry->name, json_true()) != 0) return SEC_FAIL("out of memory");
    }
    return 0;
}

static int open_shard(sec_file *file, const char *name, sec_file **shard) {
    if (sec_leaves_folder(name) && !file->options.follow)
        return SEC_FAIL("its shard %s lies outside the index's folder, which only --follow reads", name);

    const char *path = sec_path_beside(file->path, name, &file->pool);
    if (!path) return SEC_FAILED;
    return sec_file_open_part(file, path, SEC_AS_SHARD, shard) ? SEC_FAIL("its shard %s: %s", name, sec_message()) : 0;
}

static int try_shard(const lister *job, const char *name) {
    sec_file *shard = NULL;
    const bool is_open = open_shard(job->file, name, &shard) == 0;
    if (json_object_set_new(job->problems, name, is_open ? json_null() : json_string_nocheck(sec_message())) != 0)
        return SEC_FAIL("out of memory");

    return is_open ? adopt_tensors(job, shard, name) : 0;
}

/* Makes sure that a tensor of the weight map has an entry: the one from its shard, or else one that says why not. */
static int add_mapped_tensor(const lister *job, const char *name, const char *shard_name) {
    if (!shard_name) return SEC_FAIL("its weight_map gives no file for %s", name);
    if (!json_object_get(job->problems, shard_name)) SEC_TRY(try_shard(job, shard_name));
    if (json_object_get(job->added, name + strspn(name, "/"))) return 0;

    const char *problem = json_string_value(json_object_get(job->problems, shard_name));
    if (!problem) problem = sec_pool_print(&job->file->pool, "the index puts it in %s, which lacks it", shard_name);
    if (!problem) return SEC_FAILED;
    return sec_file_add_unreadable(job->file, name, problem);
}

static int list_index(const lister *job, const json_t *index) {
    if (!json_is_object(job->weight_map))
        return SEC_FAIL("it is JSON, but has no weight_map as the index of a sharded model does");

    const char *name;
    json_t *shard_name;
    json_object_foreach (job->weight_map, name, shard_name) {
        SEC_TRY(add_mapped_tensor(job, name, json_string_value(shard_name)));
    }
    return sec_safetensors_keep_metadata(job->file, json_object_get(index, "metadata"));
}

static int open_file(sec_file *file) {
    if (file->opening == SEC_AS_SHARD) return SEC_FAIL("it is JSON, not a file of tensors");

    json_t *index;
    SEC_TRY(sec_safetensors_load_json(file->descriptor, 0, file->size, &index));

    const lister job = {
        .file = file,
        .weight_map = json_object_get(index, "weight_map"),
        .problems = json_object(),
        .added = json_object(),
    };
    const int status = list_index(&job, index);
    json_decref(job.added);
    json_decref(job.problems);
    json_decref(index);
    return status;
}

const sec_format sec_sharded_format = {
    .recognises = recognises,
    .open = open_file,
};
