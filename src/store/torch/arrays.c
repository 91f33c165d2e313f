#include "store/torch/arrays.h"

#include "core/tensor.h"
#include "core/text.h"
#include "store/npy.h"
#include "store/torch/latin1.h"

#include <string.h>

/* The state of an ndarray, the arguments of _frombuffer, and the state of a dtype. */
enum { STATE_SHAPE = 1, STATE_DTYPE, STATE_IS_FORTRAN, STATE_DATA };

enum { BUFFER_DATA, BUFFER_DTYPE, BUFFER_SHAPE, BUFFER_ORDER };

enum { DTYPE_BYTE_ORDER = 1 };

typedef struct {
    sec_py_value shape;
    sec_py_value dtype;
    sec_py_value data;
    bool is_column_major;
} array_fields;

/* NumPy 2 has moved numpy.core to numpy._core. */
static bool is_numpys(sec_py_value value, const char *function) {
    const char *callee = sec_py_callee(value);
    const char *last_dot = strrchr(callee, '.');
    return strncmp(callee, "numpy.", strlen("numpy.")) == 0 && strcmp(last_dot + 1, function) == 0;
}

static array_fields fields_of(sec_py_value array) {
    if (is_numpys(array, "_frombuffer")) {
        return (array_fields){
            .shape = sec_py_argument(array, BUFFER_SHAPE),
            .dtype = sec_py_argument(array, BUFFER_DTYPE),
            .data = sec_py_argument(array, BUFFER_DATA),
            .is_column_major = strcmp(sec_py_text(sec_py_argument(array, BUFFER_ORDER)), "F") == 0,
        };
    }

    const sec_py_value state = array.object->state;
    return (array_fields){
        .shape = sec_py_item(state, STATE_SHAPE),
        .dtype = sec_py_item(state, STATE_DTYPE),
        .data = sec_py_item(state, STATE_DATA),
        .is_column_major = sec_py_item(state, STATE_IS_FORTRAN).integer != 0,
    };
}

bool sec_is_pickled_array(sec_py_value value) {
    if (!is_numpys(value, "_reconstruct") && !is_numpys(value, "_frombuffer")) return false;
    return fields_of(value).data.kind != SEC_PY_LIST;
}

bool sec_is_pickled_scalar(sec_py_value value) {
    return is_numpys(value, "scalar");
}

/* A type of the package ml_dtypes is given by its class. */
static int describe_elements(sec_file *file, sec_py_value dtype, sec_entry *entry) {
    const sec_py_value kind = sec_py_argument(dtype, 0);
    if (kind.kind == SEC_PY_GLOBAL) {
        const char *last_dot = strrchr(sec_py_text(kind), '.');
        entry->dtype = last_dot ? sec_dtype_named(last_dot + 1) : 0;
        entry->stored_size = sec_dtype(entry->dtype)->size;
        return entry->dtype && entry->dtype != SEC_F4 ? 0 : SEC_FAIL("its dtype is not one that Secant knows");
    }

    const sec_py_value state = dtype.kind == SEC_PY_OBJECT ? dtype.object->state : dtype;
    char description[64];
    SEC_PRINT(description, "%.1s%s", sec_py_text(sec_py_item(state, DTYPE_BYTE_ORDER)), sec_py_text(kind));
    return sec_npy_describe_type(file, description, entry);
}

/* Protocol 2 has no bytes, so they are written as a text of the first 256 code points. */
static bool is_in_latin1(sec_py_value data) {
    return sec_py_is_call(data, "_codecs.encode");
}

static const sec_py_string *string_of(sec_py_value data) {
    const sec_py_value bytes = is_in_latin1(data) ? sec_py_argument(data, 0) : data;
    return bytes.kind == SEC_PY_TEXT || bytes.kind == SEC_PY_BYTES ? bytes.string : NULL;
}

static int locate_elements(sec_file *file, sec_py_value data, sec_entry *entry) {
    int64_t count;
    if (!sec_shape_count(entry->shape, entry->rank, &count)) return SEC_FAIL("its shape is too large to count");

    const sec_py_string *string = string_of(data);
    const double claimed = (double)count * (double)entry->stored_size;
    const double held = string && string->offset >= 0 ? (double)string->size : 0;
    if (claimed > held) return SEC_FAIL("its shape claims %.0f bytes, and the pickle holds %.0f", claimed, held);

    sec_torch_storage *storage = SEC_NEW(&file->pool, sec_torch_storage, 1);
    if (!storage) return SEC_FAILED;

    const sec_torch_state *state = file->format_state;
    *storage = (sec_torch_storage){
        .member = state->pickle.member,
        .start = string ? string->offset : 0,
        .size = (int64_t)held,
        .is_in_latin1 = is_in_latin1(data),
    };
    entry->origin = storage;
    entry->offset = storage->is_in_latin1 ? 0 : storage->start;
    return 0;
}

int sec_add_pickled_array(sec_file *file, const char *name, sec_py_value array) {
    const array_fields fields = fields_of(array);
    int64_t shape[SEC_MAX_FILE_RANK];
    sec_entry entry = {.name = name, .shape = shape, .is_column_major = fields.is_column_major};

    entry.rank = sec_py_sizes(fields.shape, SEC_MAX_FILE_RANK, shape);
    if (entry.rank < 0) return sec_file_add_unreadable(file, name, "it has no valid shape of at most 32 axes");

    if (describe_elements(file, fields.dtype, &entry) || locate_elements(file, fields.data, &entry))
        return sec_file_add_unreadable(file, name, sec_message());
    return sec_file_add(file, entry);
}

bool sec_append_pickled_scalar(const sec_file *file, sec_py_value scalar, char *text, size_t size) {
    sec_file scratch = {.options = file->options};
    sec_entry entry = {0};
    const bool is_described = describe_elements(&scratch, sec_py_argument(scalar, 0), &entry) == 0;
    sec_pool_free(&scratch.pool);

    const sec_py_value data = sec_py_argument(scalar, 1);
    const sec_py_string *string = string_of(data);
    if (!is_described || !entry.dtype || entry.is_byte_swapped || !string || !string->text) return false;

    sec_latin1_decoder decoder = {.encoded = sec_memory_source(string->text), .end = string->size};
    const sec_byte_source source = is_in_latin1(data) ? sec_latin1_source(&decoder) : decoder.encoded;
    long double element[2];
    if (entry.stored_size > string->size || source.read(source.context, 0, element, (size_t)entry.stored_size))
        return false;

    sec_append_element(text, size, element, entry.dtype);
    return true;
}
