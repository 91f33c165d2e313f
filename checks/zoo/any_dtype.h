/* For the files of the zoo whose kernels compute in f32, and store f32, or bf16 with -DBF16, or f16 with -DF16. They
 * always have a reference. */
#ifndef ZOO_ANY_DTYPE_H
#define ZOO_ANY_DTYPE_H

#if defined(BF16)
#define DTYPE SECANT_BF16
#elif defined(F16)
#define DTYPE SECANT_F16
#endif
#include "zoo.h"

#include <secant/access.h>

static inline float load(const secant_tensor *tensor, int64_t i) {
    return (float)secant_get(tensor, i);
}

static inline void store(const secant_tensor *tensor, int64_t i, float value) {
    secant_set(tensor, i, value);
}

static inline int64_t whole_attr(const secant_call *call, const char *name) {
    return (int64_t)secant_attr(call, name);
}

/* Returns the height of an image [N,C,H,W], or 1 for a sequence [N,C,W]. */
static inline int64_t height_of(const secant_tensor *tensor) {
    return tensor->rank == 4 ? tensor->shape[2] : 1;
}

static inline int64_t width_of(const secant_tensor *tensor) {
    return tensor->shape[tensor->rank - 1];
}

/* Returns zeros in which to add up a tensor in f32. */
static inline float *new_sums(const secant_tensor *tensor) {
    float *sums = calloc((size_t)secant_count(tensor), sizeof *sums);
    if (!sums) abort();
    return sums;
}

/* Stores those sums in the tensor, and releases them. */
static inline void store_sums(const secant_tensor *tensor, float *sums) {
    for (int64_t i = 0; i < secant_count(tensor); i++) store(tensor, i, sums[i]);
    free(sums);
}

#endif
