#include "store/record.h"

#include "core/text.h"
#include "store/checksums.h"
#include "store/writer.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static const char FORMAT_ATTRIBUTE[] = "secant_record";
static const char LAST_TENSOR[] = "calls";

enum { RECORD_FORMAT = 1 };

static int describe_tensor(const json_t *header, secant_tensor *tensor) {
    const char *type = json_string_value(json_object_get(header, "dtype"));
    const json_t *sizes = json_object_get(header, "shape");
    const secant_dtype dtype = type ? sec_dtype_named(type) : 0;
    if (!dtype || json_array_size(sizes) > SECANT_MAX_RANK)
        return SEC_FAIL("a tensor has an unknown dtype, or over %d axes", SECANT_MAX_RANK);

    int64_t shape[SECANT_MAX_RANK];
    int64_t count;
    const int rank = (int)json_array_size(sizes);
    for (int axis = 0; axis < rank; axis++) shape[axis] = json_integer_value(json_array_get(sizes, (size_t)axis));
    if (!sec_shape_count(shape, rank, &count)) return SEC_FAIL("a tensor has no valid shape");

    *tensor = sec_tensor(NULL, dtype, rank, shape);
    return 0;
}

static int receive_tensor(FILE *pipe, const json_t *header, const char *name, sec_writer *writer, sec_pool *scratch) {
    secant_tensor tensor;
    SEC_TRY(describe_tensor(header, &tensor));
    tensor.data = sec_pool_alloc(scratch, secant_count(&tensor), (size_t)sec_dtype(tensor.dtype)->size);
    if (!tensor.data) return SEC_FAILED;
    if (fread(tensor.data, 1, sec_tensor_bytes(&tensor), pipe) != sec_tensor_bytes(&tensor))
        return SEC_FAIL("%s did not come whole", name);
    sec_writer_tensor(writer, name, tensor);

    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(header, "attributes"), key, value) {
        if (json_is_string(value)) sec_writer_tensor_text(writer, name, key, json_string_value(value));
    }
    return 0;
}

int sec_write_record(FILE *pipe, const char *path) {
    sec_writer writer;
    sec_writer_open(&writer);
    sec_writer_integer(&writer, FORMAT_ATTRIBUTE, RECORD_FORMAT);

    char *line = NULL;
    size_t capacity = 0;
    int status = 0;
    for (bool is_complete = false; !is_complete && status == 0;) {
        json_t *header = getline(&line, &capacity, pipe) > 0 ? json_loads(line, 0, NULL) : NULL;
        const char *name = json_string_value(json_object_get(header, "name"));

        sec_pool scratch = {0};
        status =
            name ? receive_tensor(pipe, header, name, &writer, &scratch) : SEC_FAIL("the record did not come whole");
        is_complete = name && strcmp(name, LAST_TENSOR) == 0;
        sec_pool_free(&scratch);
        json_decref(header);
    }
    free(line);

    if (status == 0) return sec_writer_finish(&writer, path);
    sec_writer_abandon(&writer);
    return status;
}

static int send_tensor(sec_file *file, const sec_entry *entry, FILE *pipe, sec_pool *scratch) {
    const size_t element_size = (size_t)sec_dtype(entry->dtype)->size;
    const size_t bytes = (size_t)entry->count * element_size;
    void *values = sec_pool_alloc(scratch, entry->count, element_size);
    if (!values) return SEC_FAILED;

    SEC_TRY(sec_file_read(file, entry, values));
    if (sec_check_tensor_checksum(file, entry, XXH3_64bits(values, bytes)))
        return SEC_FAIL("%s is damaged: %s: %s", file->path, entry->name, sec_message());

    json_t *header =
        json_pack("{s:s, s:s, s:[]}", "name", entry->name, "dtype", sec_dtype(entry->dtype)->name, "shape");
    for (int axis = 0; axis < entry->rank; axis++)
        json_array_append_new(json_object_get(header, "shape"), json_integer(entry->shape[axis]));
    const bool is_sent =
        json_dumpf(header, pipe, 0) == 0 && fputc('\n', pipe) != EOF && fwrite(values, 1, bytes, pipe) == bytes;
    json_decref(header);
    return is_sent ? 0 : SEC_FAIL("cannot send %s", entry->name);
}

static const char *attribute_of(sec_file *file, const sec_entry *entry, const char *name) {
    const char *value = NULL;
    return sec_file_attribute(file, entry, name, &file->pool, &value) == 0 ? value : NULL;
}

static int send_tensors(sec_file *file, FILE *pipe) {
    int64_t format = 0;
    if (!sec_is_record(file)) return SEC_FAIL("%s is not what secant.record writes", file->path);
    if (!sec_parse_integer(attribute_of(file, file->entry, FORMAT_ATTRIBUTE), &format) || format > RECORD_FORMAT)
        return SEC_FAIL("%s is a record of a newer Secant", file->path);
    if (sec_check_root_hash(file)) return SEC_FAIL("%s is damaged: %s", file->path, sec_message());

    int status = 0;
    for (int64_t k = 0; k < file->entries && status == 0; k++) {
        sec_pool scratch = {0};
        if (file->entry[k].kind == SEC_TENSOR && file->entry[k].dtype)
            status = send_tensor(file, &file->entry[k], pipe, &scratch);
        sec_pool_free(&scratch);
    }
    return status;
}

int sec_read_record(const char *path, FILE *pipe) {
    sec_file file;
    int status = sec_file_open(&file, path, NULL);
    if (status == 0) status = send_tensors(&file, pipe);
    sec_file_close(&file);
    return status;
}

bool sec_is_record(sec_file *file) {
    return attribute_of(file, file->entry, FORMAT_ATTRIBUTE) != NULL;
}

const char *sec_record_label(const sec_entry *entry) {
    const char *slash = strchr(entry->name, '/');
    return entry->kind == SEC_TENSOR && slash ? slash + 1 : NULL;
}

bool sec_is_recorded_mask(sec_file *file, const sec_entry *entry) {
    return attribute_of(file, entry, "mask") != NULL;
}

double sec_recorded_noise(sec_file *file, const sec_entry *entry) {
    const char *text = attribute_of(file, entry, "noise");
    const char *end;
    return text ? sec_strtod(text, &end) : 0;
}
