/* Turns a safetensors header into entries, and checks what it claims. The header is a JSON object such as
 * {"x": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"key": "value"}} */
#include "store/safetensors/header.h"

#include "core/tensor.h"
#include "core/text.h"
#include "store/decode.h"
#include "store/io.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_JSON_SIZE = 100000000,                             /* the format's own limit */
    SMALLEST_FILE_SIZE = SEC_SAFETENSORS_HEADER_OFFSET + 2 /* with the header {} */
};

/* The part of the file that holds the elements, in bytes from the start of the file. */
typedef struct {
    int64_t start;
    double claimed_end; /* by the tensors so far; a double, because a damaged header can overflow an integer */
} data_section;

static int parse_json(const char *text, int64_t length, json_t **json) {
    const int mark_size = sec_utf8_mark_size(text);
    json_error_t error;
    *json = json_loadb(text + mark_size, (size_t)(length - mark_size), JSON_REJECT_DUPLICATES, &error);
    if (!*json) return SEC_FAIL("its JSON is not valid: line %d: %s", error.line, error.text);
    return 0;
}

int sec_safetensors_load_json(int descriptor, int64_t offset, int64_t length, json_t **json) {
    *json = NULL;
    if (length > MAX_JSON_SIZE) return SEC_FAIL("its JSON is larger than 100 MB");

    char *text = calloc((size_t)length + 1, 1);
    if (!text) return SEC_FAIL("out of memory");

    int status = sec_read_at(descriptor, offset, text, (size_t)length);
    if (status == 0) status = parse_json(text, length, json);
    free(text);
    return status;
}

/* Returns a string as it is, and any other value as JSON. */
static const char *value_as_text(const json_t *value, sec_pool *pool) {
    if (json_is_string(value)) return sec_pool_print(pool, "%s", json_string_value(value));

    char *json = json_dumps(value, JSON_ENCODE_ANY);
    const char *text = sec_pool_print(pool, "%s", json ? json : "");
    free(json);
    return text;
}

int sec_safetensors_keep_metadata(sec_file *file, json_t *metadata) {
    sec_entry *root = file->entry;
    root->attributes = 0;
    root->attribute = SEC_NEW(&file->pool, sec_stored_attribute, (int64_t)json_object_size(metadata));
    if (!root->attribute) return SEC_FAILED;

    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value) {
        sec_stored_attribute *attribute = &root->attribute[root->attributes];
        attribute->name = sec_pool_print(&file->pool, "%s", key);
        attribute->value = value_as_text(value, &file->pool);
        root->attributes++;
    }
    return file->pool.failed ? SEC_FAILED : 0;
}

/* Returns 0 for a name that is not known. The format writes f8e4m3 as F8_E4M3. */
static secant_dtype dtype_named(const char *name) {
    char own_name[32];
    if (strncmp(name, "F8_", strlen("F8_")) != 0) return sec_dtype_named(name);

    SEC_PRINT(own_name, "f8%s", name + strlen("F8_"));
    return sec_dtype_named(own_name);
}

/* Fills in a shape from a JSON array of at most SEC_MAX_FILE_RANK sizes. Returns whether the shape is valid. */
static bool parse_shape(const json_t *sizes, int64_t *shape, int64_t *count) {
    const int rank = (int)json_array_size(sizes);
    for (int axis = 0; axis < rank; axis++) {
        const json_t *size = json_array_get(sizes, axis);
        if (!json_is_integer(size)) return false;
        shape[axis] = json_integer_value(size);
    }
    return sec_shape_count(shape, rank, count);
}

static int add_tensor(sec_file *file, const char *name, json_t *description, data_section *data) {
    const char *type;
    json_t *sizes;
    json_int_t begin;
    json_int_t end;
    const bool has_all_keys = json_unpack(description, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &sizes,
                                          "data_offsets", &begin, &end) == 0;
    if (!has_all_keys || !json_is_array(sizes) || begin < 0 || end < begin)
        return SEC_FAIL("its header has no valid dtype, shape and data_offsets for %s", name);
    if (json_array_size(sizes) > SEC_MAX_FILE_RANK)
        return SEC_FAIL("%s has more than %d axes", name, SEC_MAX_FILE_RANK);

    int64_t shape[SEC_MAX_FILE_RANK];
    int64_t count;
    if (!parse_shape(sizes, shape, &count)) return SEC_FAIL("its header has a bad shape for %s", name);

    const secant_dtype dtype = dtype_named(type);
    sec_entry entry = {
        .name = name,
        .dtype = dtype,
        .rank = (int)json_array_size(sizes),
        .shape = shape,
        .stored_size = sec_dtype(dtype)->size,
        .stored_bits = dtype == SEC_F4 ? 4 : 0,
        .offset = data->start + SEC_MIN(begin, file->size), /* the minimum keeps the sum from overflowing */
    };

    const long long claimed_bytes = dtype == SEC_F4 ? (count + 1) / 2 : count * entry.stored_size;
    if (!dtype) {
        entry.type = sec_pool_print(&file->pool, "%s", type);
        entry.problem = "its dtype is not one that Secant knows";
    } else if (claimed_bytes != end - begin) {
        entry.problem = sec_pool_print(&file->pool, "its shape claims %lld bytes, and its offsets hold %lld",
                                       claimed_bytes, end - begin);
    }

    data->claimed_end = SEC_MAX(data->claimed_end, (double)data->start + (double)end);
    return sec_file_add(file, entry);
}

static int compare_offsets(const void *a, const void *b) {
    const int64_t offset_a = ((const sec_entry *)a)->offset;
    const int64_t offset_b = ((const sec_entry *)b)->offset;
    return (offset_a > offset_b) - (offset_a < offset_b);
}

/* Sorts the entries by their offsets, and fails if two share bytes. */
static int check_no_overlap(sec_entry *entries, int64_t count) {
    qsort(entries, (size_t)count, sizeof *entries, compare_offsets);

    int64_t previous_end = 0;
    for (int64_t k = 0; k < count; k++) {
        const sec_entry *entry = &entries[k];
        if (entry->count == 0 || entry->problem) continue;

        if (entry->offset < previous_end) return SEC_FAIL("its tensors overlap, at %s", entry->name);
        previous_end = entry->offset + (int64_t)sec_stored_bytes(entry);
    }
    return 0;
}

static int add_tensors(sec_file *file, json_t *header, int64_t data_start) {
    const int64_t first_entry = file->entries;
    data_section data = {.start = data_start};

    const char *key;
    json_t *value;
    json_object_foreach (header, key, value) {
        if (strcmp(key, "__metadata__") != 0)
            SEC_TRY(add_tensor(file, key, value, &data));
        else
            SEC_TRY(sec_safetensors_keep_metadata(file, value));
    }

    if (data.claimed_end > (double)file->size) return sec_fail_truncated(file->size, data.claimed_end);
    return check_no_overlap(file->entry + first_entry, file->entries - first_entry);
}

int sec_safetensors_list(sec_file *file) {
    if (file->size < SMALLEST_FILE_SIZE) return sec_fail_truncated(file->size, SMALLEST_FILE_SIZE);

    unsigned char prefix[SEC_SAFETENSORS_HEADER_OFFSET];
    const int64_t header_offset = sizeof prefix;
    SEC_TRY(sec_read_at(file->descriptor, 0, prefix, sizeof prefix));

    const uint64_t header_length = sec_little_endian(prefix, sizeof prefix);
    if (header_length > (uint64_t)(file->size - header_offset))
        return sec_fail_truncated(file->size, (double)header_offset + (double)header_length);

    json_t *header;
    SEC_TRY(sec_safetensors_load_json(file->descriptor, header_offset, (int64_t)header_length, &header));
    const int status = add_tensors(file, header, header_offset + (int64_t)header_length);
    json_decref(header);
    return status;
}
