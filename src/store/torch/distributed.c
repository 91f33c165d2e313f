#include "store/torch/distributed.h"

#include "core/tensor.h"
#include "core/text.h"
#include "store/io.h"
#include "store/parts.h"
#include "store/pickle/parser.h"
#include "store/torch/chunks.h"
#include "store/torch/tensors.h"
#include "store/torch/tree.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { KEY_SIZE = SEC_PY_LONGEST_KEPT_STRING + 24 * SEC_MAX_FILE_RANK };

/* JSON objects serve as hash tables. */
typedef struct {
    sec_file *file;
    sec_py_value places; /* the dict storage_data */
    sec_py_value paths;  /* the dict planner_data, which has the nesting of the saved state */
    json_t *place_of_key;
    json_t *path_of_name;
    json_t *plain_values; /* by owner, and then by key */
} lister;

static void make_key(char key[KEY_SIZE], const char *flat_name, sec_py_value first_index) {
    int64_t first[SEC_MAX_FILE_RANK];
    const int rank = sec_py_sizes(first_index, SEC_MAX_FILE_RANK, first);

    key[0] = '\0';
    sec_append_list(key, KEY_SIZE, first, SEC_MAX(rank, 0));
    sec_append(key, KEY_SIZE, "%s", flat_name);
}

static int index_tables(lister *job) {
    int failures = 0;
    for (int64_t k = 0; k + 1 < sec_py_count(job->places); k += 2) {
        const sec_py_value index = sec_py_item(job->places, k);
        char key[KEY_SIZE];
        make_key(key, sec_py_text(sec_py_member(index, "fqn")), sec_py_member(index, "offset"));
        failures += json_object_set_new_nocheck(job->place_of_key, key, json_integer(k + 1)) != 0;
    }

    for (int64_t k = 0; k + 1 < sec_py_count(job->paths); k += 2) {
        const char *flat_name = sec_py_text(sec_py_item(job->paths, k));
        failures += json_object_set_new_nocheck(job->path_of_name, flat_name, json_integer(k + 1)) != 0;
    }
    return failures ? SEC_FAIL("out of memory") : 0;
}

static void nested_name(const lister *job, const char *flat_name, char name[KEY_SIZE]) {
    const json_t *position = json_object_get(job->path_of_name, flat_name);
    const sec_py_value path = position ? sec_py_item(job->paths, json_integer_value(position)) : (sec_py_value){0};

    name[0] = '\0';
    if (sec_py_count(path) == 0) sec_append(name, KEY_SIZE, "%s", flat_name);
    for (int64_t k = 0; k < SEC_MIN(sec_py_count(path), SEC_PICKLE_MOST_DEPTH); k++) {
        const sec_py_value key = sec_py_item(path, k);
        if (k > 0) sec_append(name, KEY_SIZE, "/");
        if (key.kind == SEC_PY_INT) sec_append(name, KEY_SIZE, "%lld", (long long)key.integer);
        sec_append(name, KEY_SIZE, "%s", sec_py_text(key));
    }
}

static int find_place(const lister *job, const char *flat_name, sec_py_value first_index, sec_archive_place *place) {
    char key[KEY_SIZE];
    make_key(key, flat_name, first_index);
    const json_t *position = json_object_get(job->place_of_key, key);
    if (!position) return SEC_FAIL("the metadata does not say where one of its chunks lies");

    const sec_py_value info = sec_py_item(job->places, json_integer_value(position));
    const char *shard = sec_py_text(sec_py_member(info, "relative_path"));
    const sec_py_value start = sec_py_member(info, "offset");
    const sec_py_value size = sec_py_member(info, "length");
    if (start.kind != SEC_PY_INT || size.kind != SEC_PY_INT || start.integer < 0 || size.integer <= 0)
        return SEC_FAIL("the metadata gives one of its chunks no valid place");
    if (sec_py_count(sec_py_member(info, "transform_descriptors")) > 0)
        return SEC_FAIL("its chunks are compressed or encrypted, which is not read");
    if (sec_leaves_folder(shard) && !job->file->options.follow)
        return SEC_FAIL("its shard %s lies outside the folder, which only --follow reads", shard);

    *place = (sec_archive_place){sec_path_in(job->file->path, shard, &job->file->pool), start.integer, size.integer};
    if (!place->path) return SEC_FAILED;

    struct stat found;
    if (stat(place->path, &found) != 0) return SEC_FAIL("its shard %s is missing", shard);
    if (place->size <= found.st_size - place->start) return 0;

    sec_fail_truncated(found.st_size, (double)place->start + (double)place->size);
    return SEC_FAIL("its shard %s: %s", shard, sec_message());
}

/* Gives a chunk its first index and its shape, and gives its number of elements. */
static int read_extent(sec_file *file, const sec_entry *entry, sec_py_value description, sec_chunk *chunk,
                       int64_t *count) {
    int64_t *first = SEC_NEW(&file->pool, int64_t, 2 * (int64_t)entry->rank);
    if (!first) return SEC_FAILED;

    int64_t *shape = first + entry->rank;
    bool is_valid = sec_py_sizes(sec_py_member(description, "offsets"), entry->rank, first) == entry->rank &&
                    sec_py_sizes(sec_py_member(description, "sizes"), entry->rank, shape) == entry->rank &&
                    sec_shape_count(shape, entry->rank, count);
    for (int axis = 0; is_valid && *count > 0 && axis < entry->rank; axis++)
        is_valid = shape[axis] <= entry->shape[axis] - first[axis];

    chunk->first = first;
    chunk->shape = shape;
    return is_valid ? 0 : SEC_FAIL("one of its chunks lies outside it");
}

static bool do_overlap(const sec_chunk *a, const sec_chunk *b, int rank) {
    for (int axis = 0; axis < rank; axis++) {
        const bool is_a_before = a->first[axis] + a->shape[axis] <= b->first[axis];
        if (is_a_before || b->first[axis] + b->shape[axis] <= a->first[axis]) return false;
    }
    return true;
}

static int read_chunks(const lister *job, const char *flat_name, sec_py_value descriptions, sec_entry *entry) {
    sec_chunk_list *list = SEC_NEW(&job->file->pool, sec_chunk_list, 1);
    sec_chunk *chunks = SEC_NEW(&job->file->pool, sec_chunk, sec_py_count(descriptions));
    if (!list || !chunks) return SEC_FAILED;
    list->chunk = chunks;
    entry->origin = list;

    int64_t uncovered;
    if (!sec_shape_count(entry->shape, entry->rank, &uncovered)) return SEC_FAIL("its shape is too large to count");

    for (int64_t k = 0; k < sec_py_count(descriptions); k++) {
        const sec_py_value description = sec_py_item(descriptions, k);
        sec_chunk *chunk = &chunks[list->count];
        int64_t count = 0;
        SEC_TRY(read_extent(job->file, entry, description, chunk, &count));
        if (count == 0) continue;

        for (const sec_chunk *earlier = chunks; earlier < chunk; earlier++)
            if (do_overlap(earlier, chunk, entry->rank)) return SEC_FAIL("two of its chunks overlap");
        SEC_TRY(find_place(job, flat_name, sec_py_member(description, "offsets"), &chunk->place));
        uncovered -= count;
        list->count++;
    }
    return uncovered == 0 ? 0 : SEC_FAIL("its chunks leave %lld of its elements out", (long long)uncovered);
}

/* The dtype is the first item of the state of the properties, or in early releases one of their attributes. */
static const char *type_of(sec_py_value properties) {
    const bool has_tuple = properties.kind == SEC_PY_OBJECT && properties.object->state.kind == SEC_PY_TUPLE;
    return sec_py_text(has_tuple ? sec_py_item(properties.object->state, 0) : sec_py_member(properties, "dtype"));
}

static int add_tensor(const lister *job, const char *flat_name, const char *name, sec_py_value description) {
    int64_t shape[SEC_MAX_FILE_RANK];
    sec_entry entry = {.name = name, .shape = shape};
    entry.dtype = sec_torch_dtype(type_of(sec_py_member(description, "properties")));
    entry.stored_size = sec_dtype(entry.dtype)->size;
    entry.rank = sec_py_sizes(sec_py_member(description, "size"), SEC_MAX_FILE_RANK, shape);

    if (entry.rank < 0) return SEC_FAIL("it has no valid shape of at most %d axes", SEC_MAX_FILE_RANK);
    if (!entry.dtype) return SEC_FAIL("its dtype is not one that Secant knows");
    SEC_TRY(read_chunks(job, flat_name, sec_py_member(description, "chunks"), &entry));
    return sec_file_add(job->file, entry);
}

static int note_plain_value(const lister *job, const char *owner, const char *key, const char *text) {
    if (!json_object_get(job->plain_values, owner))
        json_object_set_new_nocheck(job->plain_values, owner, json_object());

    json_t *of_owner = json_object_get(job->plain_values, owner);
    return json_object_set_new_nocheck(of_owner, key, json_string_nocheck(text)) == 0 ? 0 : SEC_FAIL("out of memory");
}

static int note_attributes(const lister *job, const char *name, const sec_entry *group) {
    char owner[2 * KEY_SIZE];
    SEC_PRINT(owner, "%s%s%s", name, *group->name ? "/" : "", group->name);

    const bool is_lone = !*group->name && group->attributes == 1 && strcmp(group->attribute->name, SEC_LONE_VALUE) == 0;
    if (is_lone) {
        char *last_slash = strrchr(owner, '/');
        if (last_slash) *last_slash = '\0';
        return note_plain_value(job, last_slash ? owner : "", last_slash ? last_slash + 1 : owner,
                                group->attribute->value);
    }

    for (int64_t k = 0; k < group->attributes; k++)
        SEC_TRY(note_plain_value(job, owner, group->attribute[k].name, group->attribute[k].value));
    return 0;
}

/* Whatever is no tensor is saved whole. Should it hold tensors, as a generator's state may, it stays open as a part. */
static int add_other_value(const lister *job, const char *flat_name, const char *name) {
    sec_archive_place place = {0};
    SEC_TRY(find_place(job, flat_name, (sec_py_value){0}, &place));

    sec_file *archive = SEC_NEW(&job->file->pool, sec_file, 1);
    if (!archive) return SEC_FAILED;

    int status = sec_open_archive_at(archive, &place);
    const int64_t entries_before = job->file->entries;
    for (int64_t k = 0; k < archive->entries && status == 0; k++) {
        const sec_entry *entry = &archive->entry[k];
        status = entry->kind == SEC_GROUP ? note_attributes(job, name, entry)
                                          : sec_file_adopt(job->file, archive, entry, name);
    }

    if (job->file->entries > entries_before)
        sec_file_keep_part(job->file, archive);
    else
        sec_file_close(archive);
    return status;
}

static int add_group(sec_file *file, const char *name, json_t *values) {
    sec_attribute_list list = {0};
    sec_entry group = {.name = name, .kind = SEC_GROUP};
    const char *key;
    json_t *value;
    int status = 0;
    json_object_foreach (values, key, value) {
        if (status == 0) status = sec_attribute_list_add(&list, key, json_string_value(value), &file->pool);
    }

    if (status == 0) status = sec_attribute_list_keep(&list, *name ? &group : file->entry, &file->pool);
    free(list.item);
    return status == 0 && *name ? sec_file_add(file, group) : status;
}

static int list_state(lister *job, sec_py_value state) {
    if (!sec_py_has_items(state)) return SEC_FAIL("its .metadata is not that of torch.distributed.checkpoint");
    SEC_TRY(index_tables(job));

    for (int64_t k = 0; k + 1 < sec_py_count(state); k += 2) {
        const char *flat_name = sec_py_text(sec_py_item(state, k));
        const sec_py_value description = sec_py_item(state, k + 1);
        char name[KEY_SIZE];
        nested_name(job, flat_name, name);

        const bool is_tensor = strstr(sec_py_callee(description), "TensorStorageMetadata") != NULL;
        const int status =
            is_tensor ? add_tensor(job, flat_name, name, description) : add_other_value(job, flat_name, name);
        if (status) SEC_TRY(sec_file_add_unreadable(job->file, name, sec_message()));
    }

    const char *owner;
    json_t *values;
    json_object_foreach (job->plain_values, owner, values) {
        SEC_TRY(add_group(job->file, owner, values));
    }
    return 0;
}

static int parse_metadata(sec_file *file, sec_pool *pool, sec_pickle *pickle) {
    sec_file metadata = {.path = sec_path_in(file->path, SEC_DISTRIBUTED_METADATA, pool), .descriptor = -1};
    int status = metadata.path ? sec_file_hold(&metadata) : SEC_FAILED;

    sec_stream_reader stream = {.source = sec_file_source(&metadata.descriptor), .end = metadata.size};
    if (status == 0) status = sec_pickle_parse(&stream, pool, pickle);
    sec_file_close(&metadata);
    return status ? SEC_FAIL("%s: %s", SEC_DISTRIBUTED_METADATA, sec_message()) : 0;
}

static int open_folder(sec_file *file) {
    sec_pool pool = {0};
    sec_pickle pickle = {0};
    int status = parse_metadata(file, &pool, &pickle);

    lister job = {
        .file = file,
        .places = sec_py_member(pickle.root, "storage_data"),
        .paths = sec_py_member(pickle.root, "planner_data"),
        .place_of_key = json_object(),
        .path_of_name = json_object(),
        .plain_values = json_object(),
    };
    if (status == 0) status = list_state(&job, sec_py_member(pickle.root, "state_dict_metadata"));

    json_decref(job.plain_values);
    json_decref(job.path_of_name);
    json_decref(job.place_of_key);
    sec_pool_free(&pool);
    return status;
}

const sec_format sec_distributed_format = {
    .open = open_folder,
    .open_cursor = sec_chunks_open_cursor,
    .read = sec_chunks_read,
    .verify = sec_chunks_verify,
};
