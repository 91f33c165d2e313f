/* Arithmetic on shapes and strides. */
#include "core/tensor.h"

/* The bytes of a long double or a c128. */
enum { WIDEST_ELEMENT = 16 };

secant_tensor sec_tensor(void *data, secant_dtype dtype, int rank, const int64_t *shape) {
    secant_tensor tensor = {.data = data, .dtype = dtype, .rank = rank};

    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        tensor.shape[axis] = shape[axis];
        tensor.stride[axis] = stride;
        stride *= shape[axis];
    }
    return tensor;
}

bool sec_shape_count(const int64_t *shape, int rank, int64_t *count) {
    *count = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0) return false;
        if (__builtin_mul_overflow(*count, shape[axis], count)) return false;
    }
    return *count <= INT64_MAX / WIDEST_ELEMENT;
}

size_t sec_tensor_bytes(const secant_tensor *tensor) {
    return (size_t)secant_count(tensor) * (size_t)sec_dtype(tensor->dtype)->size;
}

bool sec_tensor_is_contiguous(const secant_tensor *tensor) {
    int64_t packed_stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        const bool stride_matters = tensor->shape[axis] > 1;
        if (stride_matters && tensor->stride[axis] != packed_stride) return false;
        packed_stride *= tensor->shape[axis];
    }
    return true;
}

int64_t sec_tensor_span(const secant_tensor *tensor) {
    const int64_t count = secant_count(tensor);
    if (count == 0) return 0;
    return sec_tensor_offset(tensor, count - 1) + 1;
}

int64_t sec_tensor_offset(const secant_tensor *tensor, int64_t position) {
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        offset += position % tensor->shape[axis] * tensor->stride[axis];
        position /= tensor->shape[axis];
    }
    return offset;
}

void sec_unravel(int64_t position, const int64_t *shape, int rank, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (shape[axis] == 0) {
            index[axis] = 0;
            continue;
        }

        index[axis] = position % shape[axis];
        position /= shape[axis];
    }
}

static void *element_at(const secant_tensor *tensor, int64_t position) {
    return (char *)tensor->data + sec_tensor_offset(tensor, position) * sec_dtype(tensor->dtype)->size;
}

/* Returns how many elements one conversion can take: all of a contiguous tensor, and otherwise one. */
static int64_t run_length(const secant_tensor *tensor) {
    return sec_tensor_is_contiguous(tensor) ? secant_count(tensor) : 1;
}

void sec_tensor_set(const secant_tensor *tensor, const double *values) {
    const int64_t count = secant_count(tensor);
    const int64_t run = run_length(tensor);
    for (int64_t i = 0; i < count; i += run) sec_from_double(element_at(tensor, i), tensor->dtype, values + i, run);
}

void sec_tensor_get(const secant_tensor *tensor, double *values) {
    const int64_t count = secant_count(tensor);
    const int64_t run = run_length(tensor);
    for (int64_t i = 0; i < count; i += run) sec_to_double(values + i, element_at(tensor, i), tensor->dtype, run);
}
