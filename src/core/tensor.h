/* Shapes, strides and element access for secant_tensor. A position counts elements in row-major order, as in the
 * flattened tensor. An index has one number for each axis. */
#ifndef SEC_CORE_TENSOR_H
#define SEC_CORE_TENSOR_H

#include "core/dtype.h"

/* Returns a contiguous row-major tensor over `data`. */
secant_tensor sec_tensor(void *data, secant_dtype dtype, int rank, const int64_t *shape);

/* Gives the number of elements of a shape. Returns false if an axis is negative, or if the size in bytes would overflow
 * for the widest dtype. */
bool sec_shape_count(const int64_t *shape, int rank, int64_t *count);

/* Returns the bytes that a tensor's elements take, without any gaps between them. */
size_t sec_tensor_bytes(const secant_tensor *tensor);

/* Whether a tensor is contiguous and row-major. */
bool sec_tensor_is_contiguous(const secant_tensor *tensor);

/* Returns the length in elements of the memory from a tensor's first element to its last, gaps included. */
int64_t sec_tensor_span(const secant_tensor *tensor);

/* Returns where the element at a position lies, in elements from `data`. */
int64_t sec_tensor_offset(const secant_tensor *tensor, int64_t position);

/* Gives the index of a position, as numpy.unravel_index does. */
void sec_unravel(int64_t position, const int64_t *shape, int rank, int64_t *index);

/* Stores row-major doubles in a host tensor with any strides, rounded to its dtype. */
void sec_tensor_set(const secant_tensor *tensor, const double *values);

/* Reads a host tensor with any strides into row-major doubles. */
void sec_tensor_get(const secant_tensor *tensor, double *values);

#endif
