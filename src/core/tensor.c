#include "core/tensor.h"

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
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] < 0 || __builtin_mul_overflow(*count, shape[axis], count)) return false;
    return *count <= INT64_MAX / 16;
}

size_t sec_tensor_bytes(const secant_tensor *tensor) {
    return (size_t)secant_count(tensor) * (size_t)sec_dtype(tensor->dtype)->size;
}

bool sec_tensor_is_packed(const secant_tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] > 1 && tensor->stride[axis] != stride) return false;
        stride *= tensor->shape[axis];
    }
    return true;
}

int64_t sec_tensor_span(const secant_tensor *tensor) {
    int64_t count = secant_count(tensor);
    return count ? sec_tensor_offset(tensor, count - 1) + 1 : 0;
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
        index[axis] = shape[axis] ? position % shape[axis] : 0;
        if (shape[axis]) position /= shape[axis];
    }
}

static void *element(const secant_tensor *tensor, int64_t position) {
    return (char *)tensor->data + sec_tensor_offset(tensor, position) * sec_dtype(tensor->dtype)->size;
}

void sec_tensor_set(const secant_tensor *tensor, const double *values) {
    int64_t count = secant_count(tensor), run = sec_tensor_is_packed(tensor) ? count : 1;
    for (int64_t i = 0; i < count; i += run) sec_from_double(element(tensor, i), tensor->dtype, values + i, run);
}

void sec_tensor_get(const secant_tensor *tensor, double *values) {
    int64_t count = secant_count(tensor), run = sec_tensor_is_packed(tensor) ? count : 1;
    for (int64_t i = 0; i < count; i += run) sec_to_double(values + i, element(tensor, i), tensor->dtype, run);
}
