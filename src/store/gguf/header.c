#include "store/gguf/header.h"

#include "core/tensor.h"
#include "core/text.h"
#include "store/abridged.h"
#include "store/io.h"
#include "store/stream.h"

#include <stdlib.h>
#include <string.h>

/* The limits that secant-limits(7) states. */
enum {
    MOST_TENSORS = 1 << 18,
    MOST_KEYS = 1 << 14,
    MOST_NAME_BYTES = 1 << 10,
    MOST_NESTING = 8,
    MOST_HEADER_BYTES = 1 << 27
};

enum { STRING_TYPE = 8, ARRAY_TYPE = 9, USUAL_ALIGNMENT = 32, PIECE_BYTES = 1 << 12 };

static const secant_dtype dtype_of_type[] = {
    SECANT_U8,   SECANT_I8, SEC_U16, SEC_I16, SEC_U32,    SECANT_I32, SECANT_F32,
    SECANT_BOOL, 0,         0,       SEC_U64, SECANT_I64, SECANT_F64,
};

static int require_room(const sec_stream_reader *stream, uint64_t count) {
    SEC_TRY(sec_stream_require(stream, count));
    if (stream->position + (int64_t)count <= MOST_HEADER_BYTES) return 0;
    return SEC_FAIL("its header is larger than %d MiB", MOST_HEADER_BYTES >> 20);
}

static int read_name(sec_stream_reader *stream, char name[MOST_NAME_BYTES + 1]) {
    uint64_t length;
    SEC_TRY(sec_stream_number(stream, 8, &length));
    if (length > MOST_NAME_BYTES) return SEC_FAIL("its header has a name of over %d bytes", MOST_NAME_BYTES);

    name[length] = '\0';
    return sec_stream_read(stream, name, (int64_t)length);
}

static int add_string(sec_stream_reader *stream, const char *quote, sec_abridged *text) {
    uint64_t length;
    SEC_TRY(sec_stream_number(stream, 8, &length));
    SEC_TRY(require_room(stream, length));

    sec_abridged_add_string(text, quote);
    for (int64_t left = (int64_t)length; left > 0; left -= PIECE_BYTES) {
        char piece[PIECE_BYTES];
        SEC_TRY(sec_stream_read(stream, piece, SEC_MIN(left, PIECE_BYTES)));
        sec_abridged_add(text, piece, SEC_MIN(left, PIECE_BYTES));
    }
    sec_abridged_add_string(text, quote);
    return 0;
}

/* Once the text has been cut, a number only goes into its hash, and need not be printed. */
static int add_number(sec_stream_reader *stream, secant_dtype dtype, sec_abridged *text) {
    uint64_t element;
    SEC_TRY(sec_stream_number(stream, sec_dtype(dtype)->size, &element));
    if (text->size > SEC_LONGEST_WHOLE_TEXT) {
        sec_abridged_add(text, (const char *)&element, sec_dtype(dtype)->size);
        return 0;
    }

    char number[64] = "";
    sec_append_element(number, sizeof number, &element, dtype);
    sec_abridged_add_string(text, number);
    return 0;
}

static int add_value(sec_stream_reader *stream, uint64_t type, int depth, sec_abridged *text) {
    if (type >= SEC_COUNT(dtype_of_type)) return SEC_FAIL("its metadata has a value of an unknown type");
    if (type == STRING_TYPE) return add_string(stream, depth > 0 ? "\"" : "", text);
    if (type != ARRAY_TYPE) return add_number(stream, dtype_of_type[type], text);
    if (depth == MOST_NESTING) return SEC_FAIL("its metadata has over %d levels of arrays", MOST_NESTING);

    uint64_t item_type;
    uint64_t count;
    SEC_TRY(sec_stream_number(stream, 4, &item_type));
    SEC_TRY(sec_stream_number(stream, 8, &count));
    SEC_TRY(require_room(stream, count));

    sec_abridged_add_string(text, "[");
    for (uint64_t k = 0; k < count; k++) {
        if (k > 0) sec_abridged_add_string(text, ", ");
        SEC_TRY(add_value(stream, item_type, depth + 1, text));
    }
    sec_abridged_add_string(text, "]");
    return 0;
}

static int read_key(sec_file *file, sec_stream_reader *stream, sec_attribute_list *list) {
    char key[MOST_NAME_BYTES + 1];
    uint64_t type;
    SEC_TRY(read_name(stream, key));
    SEC_TRY(sec_stream_number(stream, 4, &type));

    sec_abridged whole;
    sec_abridged_start(&whole);
    SEC_TRY(add_value(stream, type, 0, &whole));

    const char *text = sec_abridged_finish(&whole, &file->pool);
    return text ? sec_attribute_list_add(list, key, text, &file->pool) : SEC_FAILED;
}

static int read_metadata(sec_file *file, sec_stream_reader *stream, uint64_t keys) {
    sec_attribute_list list = {0};
    int status = 0;
    for (uint64_t k = 0; k < keys && status == 0; k++) status = read_key(file, stream, &list);
    if (status == 0) status = sec_attribute_list_keep(&list, file->entry, &file->pool);

    free(list.item);
    return status;
}

const char *sec_gguf_metadata(const sec_file *file, const char *key) {
    const sec_entry *root = file->entry;
    for (int64_t k = 0; k < root->attributes; k++)
        if (strcmp(root->attribute[k].name, key) == 0) return root->attribute[k].value;
    return "";
}

static int describe_type(sec_file *file, uint64_t number, sec_entry *entry) {
    const sec_gguf_type *type = sec_gguf_type_numbered(number);
    if (!type || !type->dtype) {
        entry->type = type ? type->name : "unknown";
        entry->problem =
            type ? sec_pool_print(&file->pool, "its type, %s, is not one that Secant reads", type->name)
                 : sec_pool_print(&file->pool, "its type, number %d, is not one that Secant knows", (int)number);
        return 0;
    }

    const int64_t row_length = entry->rank > 0 ? entry->shape[entry->rank - 1] : 1;
    if (row_length % type->block_elements != 0) entry->problem = "its rows are no whole number of blocks";

    sec_gguf_tensor *tensor = SEC_NEW(&file->pool, sec_gguf_tensor, 1);
    if (!tensor) return SEC_FAILED;
    tensor->type = type;

    entry->origin = tensor;
    entry->dtype = type->dtype;
    entry->encoding = type->name;
    entry->stored_size = sec_dtype(type->dtype)->size;
    entry->stored_bits = 8.0 * type->block_bytes / type->block_elements;
    return 0;
}

/* The header gives the fastest axis first, and the offset from the start of the data. */
static int add_tensor(sec_file *file, sec_stream_reader *stream) {
    char name[MOST_NAME_BYTES + 1];
    uint64_t rank;
    SEC_TRY(read_name(stream, name));
    SEC_TRY(sec_stream_number(stream, 4, &rank));
    if (rank > SEC_MAX_FILE_RANK) return SEC_FAIL("%s has more than %d axes", name, SEC_MAX_FILE_RANK);

    int64_t shape[SEC_MAX_FILE_RANK] = {0};
    for (int axis = (int)rank - 1; axis >= 0; axis--) SEC_TRY(sec_stream_read(stream, &shape[axis], sizeof *shape));

    int64_t count;
    if (!sec_shape_count(shape, (int)rank, &count)) return SEC_FAIL("its header has a bad shape for %s", name);

    uint64_t type;
    uint64_t offset;
    SEC_TRY(sec_stream_number(stream, 4, &type));
    SEC_TRY(sec_stream_number(stream, 8, &offset));
    SEC_TRY(require_room(stream, 0));

    sec_entry entry = {
        .name = name, .rank = (int)rank, .shape = shape, .offset = (int64_t)SEC_MIN(offset, INT64_MAX / 2)};
    SEC_TRY(describe_type(file, type, &entry));
    return sec_file_add(file, entry);
}

static int place_tensors(sec_file *file, int64_t header_end) {
    int64_t alignment = USUAL_ALIGNMENT;
    const char *stated = sec_gguf_metadata(file, "general.alignment");
    if (*stated && (!sec_parse_integer(stated, &alignment) || alignment < 1 || alignment > INT32_MAX))
        return SEC_FAIL("its general.alignment is not valid");

    const int64_t data_start = (header_end + alignment - 1) / alignment * alignment;
    double end = 0;
    for (sec_entry *entry = file->entry + 1; entry < file->entry + file->entries; entry++) {
        entry->offset += data_start;
        if (entry->count > 0) end = SEC_MAX(end, (double)entry->offset + sec_stored_bytes(entry));
    }
    return end > (double)file->size ? sec_fail_truncated(file->size, end) : 0;
}

static int check_version(uint64_t version) {
    if (version == 2 || version == 3) return 0;
    if (version << 48 == 0) return SEC_FAIL("it is big-endian GGUF, which is not read");
    return SEC_FAIL("it has version %llu of GGUF, and versions 2 and 3 are read", (unsigned long long)version);
}

int sec_gguf_list(sec_file *file) {
    sec_stream_reader stream = {.source = sec_file_source(&file->descriptor), .end = file->size};
    uint64_t magic;
    uint64_t version;
    SEC_TRY(sec_stream_number(&stream, 4, &magic));
    SEC_TRY(sec_stream_number(&stream, 4, &version));
    SEC_TRY(check_version(version));

    uint64_t tensors;
    uint64_t keys;
    SEC_TRY(sec_stream_number(&stream, 8, &tensors));
    SEC_TRY(sec_stream_number(&stream, 8, &keys));
    if (tensors > MOST_TENSORS) return SEC_FAIL("its header claims over %d tensors", MOST_TENSORS);
    if (keys > MOST_KEYS) return SEC_FAIL("its header claims over %d items of metadata", MOST_KEYS);

    SEC_TRY(read_metadata(file, &stream, keys));
    for (uint64_t k = 0; k < tensors; k++) SEC_TRY(add_tensor(file, &stream));
    return place_tensors(file, stream.position);
}
