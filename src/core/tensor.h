/* Shapes, strides and element access for secant_tensor. */
#ifndef SEC_CORE_TENSOR_H
#define SEC_CORE_TENSOR_H

#include "core/dtype.h"

/* A contiguous row-major tensor. */
secant_tensor sec_tensor(void *data, secant_dtype dtype, int rank, const int64_t *shape);

/* The product of a shape; false if it, times 16 bytes, overflows. */
bool sec_shape_count(const int64_t *shape, int rank, int64_t *count);

size_t sec_tensor_bytes(const secant_tensor *tensor);
bool sec_tensor_is_packed(const secant_tensor *tensor);

/* The elements from the first to the last in memory, gaps included. */
int64_t sec_tensor_span(const secant_tensor *tensor);

/* Where the element at a row-major position lies, in elements from `data`. */
int64_t sec_tensor_offset(const secant_tensor *tensor, int64_t position);

/* The index of a row-major position. */
void sec_unravel(int64_t position, const int64_t *shape, int rank, int64_t *index);

/* Copy a host tensor with any strides from and to row-major doubles. */
void sec_tensor_set(const secant_tensor *tensor, const double *values);
void sec_tensor_get(const secant_tensor *tensor, double *values);

#endif
