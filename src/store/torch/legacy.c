#include "store/torch/legacy.h"

#include "store/torch/tensors.h"

#include <string.h>

static const char MAGIC_BYTES[] = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
static const char MAGIC_DIGITS[] = "119547037146038801333356";

enum { COUNT_BYTES = 8 };

bool sec_is_legacy_magic(sec_py_value value) {
    const char *text = sec_py_text(value);
    return value.kind == SEC_PY_BIG_INT && (strcmp(text, MAGIC_BYTES) == 0 || strcmp(text, MAGIC_DIGITS) == 0);
}

/* Only the saved value tells the size of a storage's elements, which is kept under its key. */
static int note_element_sizes(const sec_pickle *saved, json_t *size_of_key) {
    for (int k = 0; k < saved->persistent.count; k++) {
        const sec_py_value storage = saved->persistent.item[k];
        if (!sec_is_torch_storage(storage)) continue;

        const char *key = sec_py_text(sec_py_item(storage, SEC_STORAGE_KEY));
        const int size = sec_dtype(sec_torch_dtype(sec_py_text(sec_py_item(storage, SEC_STORAGE_CLASS))))->size;
        if (json_object_get(size_of_key, key)) continue;
        if (json_object_set_new_nocheck(size_of_key, key, json_integer(size)) != 0) return SEC_FAIL("out of memory");
    }
    return 0;
}

static int add_storages(sec_file *file, sec_stream_reader *stream, sec_py_value keys, const json_t *size_of_key) {
    for (int64_t k = 0; k < sec_py_count(keys); k++) {
        const char *key = sec_py_text(sec_py_item(keys, k));
        const uint64_t element_size = (uint64_t)json_integer_value(json_object_get(size_of_key, key));
        if (element_size == 0) return SEC_FAIL("its storage %.100s has no type that Secant knows", key);

        uint64_t count;
        SEC_TRY(sec_stream_number(stream, COUNT_BYTES, &count));
        const uint64_t size = count > UINT64_MAX / element_size ? UINT64_MAX : count * element_size;
        SEC_TRY(sec_stream_require(stream, size));

        const sec_torch_storage storage = {
            .member = SEC_NOT_COMPRESSED, .start = stream->position, .size = (int64_t)size};
        SEC_TRY(sec_torch_add_storage(file, key, storage));
        stream->position += storage.size;
    }
    return 0;
}

int sec_torch_read_legacy(sec_file *file, sec_stream_reader *stream, sec_pool *pool, sec_pickle *saved) {
    sec_pickle version;
    sec_pickle machine;
    sec_pickle keys;
    SEC_TRY(sec_pickle_parse(stream, pool, &version));
    SEC_TRY(sec_pickle_parse(stream, pool, &machine));
    SEC_TRY(sec_pickle_parse(stream, pool, saved));
    SEC_TRY(sec_pickle_parse(stream, pool, &keys));

    json_t *size_of_key = json_object();
    int status = note_element_sizes(saved, size_of_key);
    if (status == 0) status = add_storages(file, stream, keys.root, size_of_key);
    json_decref(size_of_key);
    return status;
}
