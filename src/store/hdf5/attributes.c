/* Iterates over the attributes of an object, and reads each whole. */
#include "store/hdf5/attributes.h"

#include "store/hdf5/state.h"
#include "store/hdf5/value_text.h"
#include "store/watchdog.h"

#include <stdlib.h>

enum { MAX_ATTRIBUTE_BYTES = 1 << 26 };

/* An open attribute, and how to read it. */
typedef struct {
    hid_t id;
    hid_t space;
    hssize_t count; /* of its values */
    hid_t memory_type;
} attribute_reader;

static int read_and_print(const sec_file *file, const attribute_reader *reader, void *values, sec_pool *pool,
                          const char **text) {
    if (reader->count > 0 && H5Aread(reader->id, reader->memory_type, values) < 0) return sec_h5_fail();

    const int status = sec_h5_value_text(file, reader->memory_type, values, (size_t)reader->count, pool, text);
    H5Dvlen_reclaim(reader->memory_type, reader->space, H5P_DEFAULT, values);
    return status;
}

static int read_as_text(const sec_file *file, const attribute_reader *reader, sec_pool *pool, const char **text) {
    if (reader->count < 0 || reader->memory_type < 0) return sec_h5_fail();

    const size_t size = H5Tget_size(reader->memory_type);
    if ((double)reader->count * (double)size > MAX_ATTRIBUTE_BYTES)
        return SEC_FAIL("an attribute is larger than 64 MiB");

    void *values = calloc((size_t)reader->count + 1, size);
    if (!values) return SEC_FAIL("out of memory");

    const int status = read_and_print(file, reader, values, pool, text);
    free(values);
    return status;
}

int sec_h5_attribute_text(const sec_file *file, hid_t attribute, sec_pool *pool, const char **text) {
    const hid_t stored_type = H5Aget_type(attribute);
    attribute_reader reader = {.id = attribute, .space = H5Aget_space(attribute)};
    reader.count = H5Sget_simple_extent_npoints(reader.space);
    reader.memory_type = H5Tget_native_type(stored_type, H5T_DIR_ASCEND);

    const int status = read_as_text(file, &reader, pool, text);
    sec_h5_release(reader.memory_type);
    sec_h5_release(reader.space);
    sec_h5_release(stored_type);
    return status;
}

/* The attributes of one object that have been read so far. */
typedef struct {
    const sec_file *file;
    sec_pool *pool;
    sec_stored_attribute *attributes;
    int64_t count;
    int64_t capacity; /* the number that the object claims to have */
    int status;
} attribute_list;

static int append_attribute(attribute_list *list, hid_t object, const char *name) {
    sec_stored_attribute *attribute = &list->attributes[list->count++];
    const hid_t id = H5Aopen(object, name, H5P_DEFAULT);
    if (id < 0) return sec_h5_fail();

    const int status = sec_h5_attribute_text(list->file, id, list->pool, &attribute->value);
    sec_h5_release(id);
    SEC_TRY(status);

    attribute->name = sec_pool_print(list->pool, "%s", name);
    return attribute->name ? 0 : SEC_FAILED;
}

static herr_t visit_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context) {
    (void)info;

    attribute_list *list = context;
    if (list->count == list->capacity) return H5_ITER_STOP;

    list->status = append_attribute(list, object, name);
    sec_file_progress++;
    return list->status == 0 ? H5_ITER_CONT : H5_ITER_STOP;
}

static int list_attributes(attribute_list *list, hid_t object) {
    H5O_info_t info;
    if (object < 0 || H5Oget_info2(object, &info, H5O_INFO_NUM_ATTRS) < 0) return sec_h5_fail();

    list->capacity = (int64_t)info.num_attrs;
    list->attributes = SEC_NEW(list->pool, sec_stored_attribute, list->capacity);
    if (!list->attributes) return SEC_FAILED;

    if (H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit_attribute, list) < 0) return sec_h5_fail();
    return list->status;
}

int sec_h5_attributes(sec_file *file, const sec_entry *entry, sec_pool *pool, sec_stored_attribute **attributes,
                      int64_t *count) {
    const sec_h5_state *state = file->format_state;
    const char *path = entry->name[0] ? entry->name : "/";
    attribute_list list = {.file = file, .pool = pool};

    sec_h5_enter(file->path);
    const hid_t object = H5Oopen(state->file, path, state->access);
    const int status = list_attributes(&list, object);
    sec_h5_release(object);
    sec_h5_leave();

    *attributes = list.attributes;
    *count = list.count;
    return status;
}
