#include "store/torch/tensors.h"

#include "core/tensor.h"
#include "core/text.h"
#include "store/strided.h"

#include <string.h>

/* The arguments of the functions that rebuild a tensor. Only _rebuild_tensor_v3 has a dtype, before its flags. */
enum { STORAGE, OFFSET, SHAPE, STRIDE, QUANTISER, FLAGS = 6, DTYPE = 6 };

/* The items of a view of a storage, and the arguments of _rebuild_from_type_v2. */
enum { VIEW_OFFSET = 1 };

enum { SUBCLASS_ARGUMENTS = 2, STATE = 3 };

enum { MOST_WRAPPERS = 4 };

/* A view with strides of 0 may claim any size. Beyond so many elements, it may have at most so many for each stored. */
static const double VAST_ELEMENTS = 0x1p30;
static const double MOST_REPEATS = 1024;

static const struct {
    const char *name;
    secant_dtype dtype;
} storage_classes[] = {
    {"DoubleStorage", SECANT_F64},    {"FloatStorage", SECANT_F32},     {"HalfStorage", SECANT_F16},
    {"BFloat16Storage", SECANT_BF16}, {"LongStorage", SECANT_I64},      {"IntStorage", SECANT_I32},
    {"ShortStorage", SEC_I16},        {"CharStorage", SECANT_I8},       {"ByteStorage", SECANT_U8},
    {"BoolStorage", SECANT_BOOL},     {"ComplexFloatStorage", SEC_C64}, {"ComplexDoubleStorage", SEC_C128},
    {"QInt8Storage", SECANT_I8},      {"QUInt8Storage", SECANT_U8},     {"QInt32Storage", SECANT_I32},
    {"UntypedStorage", SECANT_U8},    {"float4_e2m1fn_x2", SEC_F4},
};

secant_dtype sec_torch_dtype(const char *name) {
    const char *last_dot = strrchr(name, '.');
    const char *own_name = last_dot ? last_dot + 1 : name;

    for (int k = 0; k < SEC_COUNT(storage_classes); k++)
        if (strcmp(own_name, storage_classes[k].name) == 0) return storage_classes[k].dtype;
    return sec_dtype_named(own_name);
}

typedef struct {
    const char *function;
    sec_py_value arguments;
} rebuilding;

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Looks through what makes a tensor a parameter, or an instance of a subclass. */
static rebuilding rebuilding_of(sec_py_value value) {
    rebuilding call = {.function = sec_py_callee(value)};
    if (value.kind == SEC_PY_OBJECT) call.arguments = value.object->arguments;

    for (int depth = 0; depth < MOST_WRAPPERS; depth++) {
        const sec_py_value first = sec_py_item(call.arguments, 0);
        const bool is_parameter = starts_with(call.function, "torch._utils._rebuild_parameter") ||
                                  strcmp(call.function, "torch.nn.parameter.Parameter") == 0;

        if (is_parameter && first.kind == SEC_PY_OBJECT)
            call = (rebuilding){sec_py_callee(first), first.object->arguments};
        else if (starts_with(call.function, "torch._tensor._rebuild_from_type"))
            call = (rebuilding){sec_py_text(first), sec_py_item(call.arguments, SUBCLASS_ARGUMENTS)};
    }
    return call;
}

bool sec_is_torch_storage(sec_py_value value) {
    return value.kind == SEC_PY_PERSISTENT && strcmp(sec_py_text(sec_py_item(value, SEC_STORAGE_TAG)), "storage") == 0;
}

static bool is_quantised(rebuilding call) {
    return strcmp(call.function, "torch._utils._rebuild_qtensor") == 0;
}

bool sec_is_torch_tensor(sec_py_value value) {
    const rebuilding call = rebuilding_of(value);
    return sec_is_torch_storage(value) || starts_with(call.function, "torch._utils._rebuild_tensor") ||
           is_quantised(call);
}

typedef struct {
    sec_py_value storage;
    const char *type;
    int64_t offset; /* in elements */
    int rank;
    int64_t shape[SEC_MAX_FILE_RANK];
    int64_t stride[SEC_MAX_FILE_RANK];
    sec_py_value flags;
} view;

static int64_t count_of(sec_py_value value) {
    return value.kind == SEC_PY_INT && value.integer < INT64_MAX / 2 ? value.integer : -1;
}

static int read_whole_storage(sec_py_value storage, view *found) {
    *found = (view){.storage = storage, .type = sec_py_text(sec_py_item(storage, SEC_STORAGE_CLASS)), .rank = 1};
    found->shape[0] = count_of(sec_py_item(storage, SEC_STORAGE_COUNT));
    found->stride[0] = 1;
    return found->shape[0] >= 0 ? 0 : SEC_FAIL("its storage has no valid size");
}

static int read_view(rebuilding call, view *found) {
    const sec_py_value storage = sec_py_item(call.arguments, STORAGE);
    if (sec_py_is_call(storage, "torch.storage._load_from_bytes"))
        return SEC_FAIL("it was saved by pickle.dump, and only what torch.save writes is read");
    if (!sec_is_torch_storage(storage)) return SEC_FAIL("it has no storage");
    SEC_TRY(read_whole_storage(storage, found));

    const bool has_dtype = strcmp(call.function, "torch._utils._rebuild_tensor_v3") == 0;
    if (has_dtype) found->type = sec_py_text(sec_py_item(call.arguments, DTYPE));
    found->flags = sec_py_item(call.arguments, has_dtype ? FLAGS + 1 : FLAGS);

    found->offset = count_of(sec_py_item(call.arguments, OFFSET));
    found->rank = sec_py_sizes(sec_py_item(call.arguments, SHAPE), SEC_MAX_FILE_RANK, found->shape);
    const int strides = sec_py_sizes(sec_py_item(call.arguments, STRIDE), SEC_MAX_FILE_RANK, found->stride);
    if (found->offset < 0 || found->rank < 0 || strides != found->rank)
        return SEC_FAIL("it has no valid offset, shape and strides, of at most %d axes", SEC_MAX_FILE_RANK);

    const int64_t offset_of_storage = count_of(sec_py_item(sec_py_item(storage, SEC_STORAGE_VIEW), VIEW_OFFSET));
    found->offset += SEC_MAX(offset_of_storage, 0);
    return 0;
}

static int check_extent(const view *found, int64_t element_size, const sec_torch_storage *storage) {
    int64_t count;
    if (!sec_shape_count(found->shape, found->rank, &count)) return SEC_FAIL("its shape is too large to count");

    const double span = sec_strided_span(found->rank, found->shape, found->stride);
    const double claimed = span > 0 ? ((double)found->offset + span) * (double)element_size : 0;
    if (claimed > (double)storage->size)
        return SEC_FAIL("its shape claims %.0f bytes, and its storage holds %lld", claimed, (long long)storage->size);

    if ((double)count <= SEC_MAX(VAST_ELEMENTS, MOST_REPEATS * span)) return 0;
    return SEC_FAIL("its shape claims %lld elements, and only %.0f are stored", (long long)count, span);
}

/* A complex32 is read as a pair of halves, and each byte of four-bit floats as two elements. */
static int widen_elements(view *found, sec_entry *entry) {
    const bool is_complex32 = strcmp(found->type, "torch.complex32") == 0;
    if (!is_complex32 && entry->dtype != SEC_F4) return 0;
    if (entry->stride || entry->is_column_major || found->rank == SEC_MAX_FILE_RANK || found->rank == 0)
        return SEC_FAIL("a scalar or a strided view in %s is not read", found->type);

    if (is_complex32) {
        found->shape[found->rank] = 2;
        entry->rank++;
    } else {
        found->shape[found->rank - 1] = 2 * SEC_MIN(found->shape[found->rank - 1], INT64_MAX / 2);
        entry->stored_bits = 4;
    }
    return 0;
}

static int describe_view(sec_file *file, view *found, sec_entry *entry) {
    const bool is_complex32 = strcmp(found->type, "torch.complex32") == 0;
    entry->dtype = is_complex32 ? SECANT_F16 : sec_torch_dtype(found->type);
    if (!entry->dtype) return SEC_FAIL("its dtype, %.100s, is not one that Secant knows", found->type);

    const char *key = sec_py_text(sec_py_item(found->storage, SEC_STORAGE_KEY));
    sec_torch_storage *storage = sec_torch_find_storage(file, key);
    if (!storage) return SEC_FAIL("the file lacks its storage, %.100s", key);

    entry->stored_size = sec_dtype(entry->dtype)->size;
    const int64_t element_size = is_complex32 ? 2 * entry->stored_size : entry->stored_size;
    SEC_TRY(check_extent(found, element_size, storage));

    const sec_torch_state *state = file->format_state;
    entry->origin = storage;
    entry->offset = storage->start + SEC_MIN(found->offset, storage->size / element_size) * element_size;
    entry->rank = found->rank;
    entry->shape = found->shape;
    entry->is_byte_swapped = state->is_byte_swapped;
    entry->is_negated = sec_py_member(found->flags, "neg").integer != 0;
    entry->is_conjugated = sec_py_member(found->flags, "conj").integer != 0;

    SEC_TRY(sec_set_strides(entry, found->stride, &file->pool));
    return widen_elements(found, entry);
}

int sec_add_torch_tensor(sec_file *file, const char *name, sec_py_value tensor) {
    view found = {0};
    sec_entry entry = {.name = name};
    int status =
        sec_is_torch_storage(tensor) ? read_whole_storage(tensor, &found) : read_view(rebuilding_of(tensor), &found);
    if (status == 0) status = describe_view(file, &found, &entry);
    return status == 0 ? sec_file_add(file, entry) : sec_file_add_unreadable(file, name, sec_message());
}

sec_py_value sec_torch_quantiser(sec_py_value tensor) {
    const rebuilding call = rebuilding_of(tensor);
    return is_quantised(call) ? sec_py_item(call.arguments, QUANTISER) : (sec_py_value){0};
}

sec_py_value sec_torch_tensor_state(sec_py_value tensor) {
    const bool has_state = sec_py_is_call(tensor, "torch._utils._rebuild_parameter_with_state") ||
                           starts_with(sec_py_callee(tensor), "torch._tensor._rebuild_from_type");
    return has_state ? sec_py_argument(tensor, STATE) : (sec_py_value){0};
}
