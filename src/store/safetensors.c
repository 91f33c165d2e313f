/* safetensors: the length of a JSON header, the header, then the elements. A sharded model is read through its index.
 */
#include "core/tensor.h"
#include "core/text.h"
#include "store/raw.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_HEADER = 100000000 }; /* as the format has it */

typedef struct {
    const char **shard; /* paths, by an entry's `part`; NULL for a single file */
    sec_note *notes;
    int64_t count;
} state;

/* One file that is being listed. */
typedef struct {
    sec_file *file;
    int descriptor;
    int64_t size, part, start;
    double end; /* of the data */
} shard;

static secant_dtype dtype_of(const char *name) {
    if (strcmp(name, "F8_E4M3") == 0) return SEC_F8_E4M3;
    return strcmp(name, "F8_E5M2") == 0 ? SEC_F8_E5M2 : sec_dtype_named(name);
}

static int add_tensor(shard *s, const char *name, json_t *about) {
    const char *type;
    json_t *sizes;
    json_int_t begin, end;
    int64_t shape[SEC_MAX_FILE_RANK], count;
    if (json_unpack(about, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &sizes, "data_offsets", &begin, &end) ||
        !json_is_array(sizes) || begin < 0 || end < begin)
        return SEC_FAIL("its header has no valid dtype, shape and data_offsets for %s", name);
    if (json_array_size(sizes) > SEC_MAX_FILE_RANK)
        return SEC_FAIL("%s has more than %d axes", name, SEC_MAX_FILE_RANK);
    sec_entry entry = {name, .dtype = dtype_of(type), .rank = (int)json_array_size(sizes), .shape = shape,
                       .part = s->part};
    for (int axis = 0; axis < entry.rank; axis++)
        shape[axis] =
            json_is_integer(json_array_get(sizes, axis)) ? json_integer_value(json_array_get(sizes, axis)) : -1;
    if (!sec_shape_count(shape, entry.rank, &count)) return SEC_FAIL("its header has a bad shape for %s", name);
    entry.item = sec_dtype(entry.dtype)->size;
    entry.offset = s->start + SEC_MIN(begin, s->size);
    if (!entry.dtype)
        entry.type = sec_pool_print(&s->file->pool, "%s", type),
        entry.problem = "its dtype is not one that Secant knows";
    else if (count * entry.item != end - begin)
        entry.problem = sec_pool_print(&s->file->pool, "its shape claims %lld bytes, and its offsets hold %lld",
                                       (long long)count * entry.item, end - begin);
    s->end = SEC_MAX(s->end, (double)s->start + (double)end);
    return sec_file_add(s->file, entry);
}

static int keep_notes(sec_file *file, json_t *object) {
    state *own = file->state;
    const char *key;
    json_t *value;
    if (!(own->notes = SEC_NEW(&file->pool, sec_note, (int64_t)json_object_size(object)))) return SEC_FAILED;
    json_object_foreach (object, key, value) {
        char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        const char *text = json_is_string(value) ? json_string_value(value) : dumped;
        own->notes[own->count++] =
            (sec_note){sec_pool_print(&file->pool, "%s", key), sec_pool_print(&file->pool, "%s", text ? text : "")};
        free(dumped);
    }
    return file->pool.failed ? SEC_FAILED : 0;
}

static int load_json(int descriptor, int64_t offset, int64_t length, json_t **object) {
    json_error_t error;
    if (length > MOST_HEADER) return SEC_FAIL("its JSON is larger than 100 MB");
    char *text = calloc((size_t)length + 1, 1);
    int status = text ? sec_read_at(descriptor, offset, text, (size_t)length) : SEC_FAIL("out of memory");
    const int mark = !status && strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *object = status ? NULL : json_loadb(text + mark, (size_t)(length - mark), JSON_REJECT_DUPLICATES, &error);
    if (!status && !*object) status = SEC_FAIL("its JSON is not valid: line %d: %s", error.line, error.text);
    free(text);
    return status;
}

static int by_offset(const void *first, const void *second) {
    const sec_entry *a = first, *b = second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int check_overlap(sec_entry *entries, int64_t count) {
    int64_t end = 0;
    qsort(entries, (size_t)count, sizeof *entries, by_offset);
    for (const sec_entry *entry = entries; entry < entries + count; entry++) {
        if (!entry->count || entry->problem) continue;
        if (entry->offset < end) return SEC_FAIL("its tensors overlap, at %s", entry->name);
        end = entry->offset + entry->count * entry->item;
    }
    return 0;
}

static int list_shard(shard *s) {
    const int64_t before = s->file->entries;
    uint64_t length;
    json_t *header = NULL, *about;
    const char *name;
    if (s->size < 10) return sec_truncated(s->size, 10);
    SEC_TRY(sec_read_at(s->descriptor, 0, &length, sizeof length));
    length = le64toh(length);
    if (length > (uint64_t)s->size - 8) return sec_truncated(s->size, 8 + (double)length);
    s->start = 8 + (int64_t)length;
    int status = load_json(s->descriptor, 8, (int64_t)length, &header);
    json_object_foreach (header, name, about) {
        if (!status && strcmp(name, "__metadata__") != 0)
            status = add_tensor(s, name, about);
        else if (!status && !((state *)s->file->state)->shard)
            status = keep_notes(s->file, about);
    }
    json_decref(header);
    if (!status && s->end > (double)s->size) return sec_truncated(s->size, s->end);
    return status ? status : check_overlap(s->file->entry + before, s->file->entries - before);
}

/* A length of 2^40 or more is no header's, and text has none that is less. */
static bool recognises(const sec_file *file, const unsigned char *head) {
    const bool is_short = !head[5] && !head[6] && !head[7];
    return file->size > 8 && (head[8] == '{' ? is_short || head[9] == '"'
                                             : is_short && head[8 + strspn((const char *)head + 8, " \n")] == '{');
}

static int open_single(sec_file *file) {
    if (!(file->state = SEC_NEW(&file->pool, state, 1))) return SEC_FAILED;
    return list_shard(&(shard){.file = file, .descriptor = file->descriptor, .size = file->size});
}

static bool recognises_index(const sec_file *file, const unsigned char *head) {
    const char *text = (const char *)head + (memcmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return (void)file, text[strspn(text, " \t\r\n")] == '{';
}

/* Returns why a shard cannot be read, or NULL. */
static const char *add_shard(sec_file *file, const char *name, int64_t part) {
    const char *slash = strrchr(file->path, '/');
    const int64_t before = file->entries;
    struct stat about;
    if (!file->options.follow && (*name == '/' || strstr(name, "../")))
        return sec_pool_print(&file->pool, "its shard %s lies outside the index's folder, which only --follow reads",
                              name);
    const char *path = ((state *)file->state)->shard[part] = sec_pool_print(
        &file->pool, "%.*s%s", slash && *name != '/' ? (int)(slash + 1 - file->path) : 0, file->path, name);
    shard s = {.file = file, .descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1, .part = part};
    int status = s.descriptor < 0 || fstat(s.descriptor, &about) ? SEC_FAIL("%s", strerror(errno))
                                                                 : (s.size = about.st_size, list_shard(&s));
    if (s.descriptor >= 0) close(s.descriptor);
    if (status) file->entries = before;
    return status ? sec_pool_print(&file->pool, "its shard %s: %s", name, sec_message()) : NULL;
}

/* `seen` maps each shard to its problem, or to the set of its tensors. */
static int add_mapped(sec_file *file, json_t *seen, const char *name, const char *shard_name) {
    if (!shard_name) return SEC_FAIL("its weight_map gives no file for %s", name);
    json_t *known = json_object_get(seen, shard_name);
    if (!known) {
        const int64_t before = file->entries;
        const char *problem = add_shard(file, shard_name, (int64_t)json_object_size(seen));
        if (json_object_set_new(seen, shard_name, known = problem ? json_string_nocheck(problem) : json_object()))
            return SEC_FAIL("out of memory");
        for (int64_t k = before; k < file->entries; k++) json_object_set_new(known, file->entry[k].name, json_true());
    }
    if (json_object_get(known, name + strspn(name, "/"))) return 0;
    const char *problem = json_is_string(known)
                              ? sec_pool_print(&file->pool, "%s", json_string_value(known))
                              : sec_pool_print(&file->pool, "the index puts it in %s, which lacks it", shard_name);
    return sec_file_add(file, (sec_entry){name, .type = "unknown", .problem = problem});
}

static int open_index(sec_file *file) {
    state *own = file->state = SEC_NEW(&file->pool, state, 1);
    json_t *index = NULL, *seen = json_object(), *value;
    const char *name;
    int status = own ? load_json(file->descriptor, 0, file->size, &index) : SEC_FAILED;
    json_t *map = json_object_get(index, "weight_map");
    if (!status && !json_is_object(map))
        status = SEC_FAIL("it is JSON, but has no weight_map as the index of a sharded model does");
    if (!status && !(own->shard = SEC_NEW(&file->pool, const char *, (int64_t)json_object_size(map))))
        status = SEC_FAILED;
    json_object_foreach (map, name, value) {
        if (!status) status = add_mapped(file, seen, name, json_string_value(value));
    }
    if (!status) status = keep_notes(file, json_object_get(index, "metadata"));
    json_decref(seen);
    json_decref(index);
    return status;
}

static int give_notes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_note **notes, int64_t *count) {
    const state *own = file->state;
    (void)entry, (void)pool;
    *notes = own->notes;
    *count = own->count;
    return 0;
}

static int open_cursor(sec_cursor *cursor) {
    const char *path = ((const state *)cursor->file->state)->shard[cursor->entry->part];
    int *descriptor = cursor->state = malloc(sizeof(int));
    if (!descriptor) return SEC_FAIL("out of memory");
    return (*descriptor = open(path, O_RDONLY | O_CLOEXEC)) < 0 ? SEC_FAIL("its shard %s: %s", path, strerror(errno))
                                                                : 0;
}

static void close_cursor(sec_cursor *cursor) {
    if (*(int *)cursor->state >= 0) close(*(int *)cursor->state);
    free(cursor->state);
}

static int read_box(sec_cursor *cursor, const sec_box *box, void *to) {
    return sec_raw_read(cursor->entry, sec_bytes_of(cursor->state ? cursor->state : &cursor->file->descriptor), box,
                        to);
}

const sec_format sec_safetensors_format = {
    .recognises = recognises, .open = open_single, .notes = give_notes, .read = read_box};
const sec_format sec_sharded_format = {recognises_index, open_index,   NULL,     give_notes,
                                       open_cursor,      close_cursor, read_box, NULL};
