/* Typed access to a call, so that wrapping an existing function takes a few plain lines:
 *
 *     static int forward(const secant_call *call) {
 *         my_softmax(secant_out_f32(call, 0), secant_in_f32(call, 0), secant_dim(call, "n"), secant_dim(call, "d"));
 *         return 0;
 *     }
 *
 * A mistake, such as asking for f32 where the signature has bf16, ends the process with a line that names it. */
#ifndef SECANT_ACCESS_H
#define SECANT_ACCESS_H

#include <secant/half.h>
#include <stdio.h>
#include <stdlib.h>

/* Returns the size of a dimension of the signature. */
static inline int64_t secant_dim(const secant_call *call, const char *name) {
    const int32_t dims = call->size > offsetof(secant_call, dims) ? call->dims : 0;
    for (int32_t d = 0; d < dims; d++)
        if (strcmp(call->dim[d].name, name) == 0) return (int64_t)call->dim[d].value;

    fprintf(stderr, "secant_dim: the signature has no dimension %s\n", name);
    abort();
}

/* Returns the data of one of `count` tensors, which must have a dtype. */
static inline void *secant_data_(const secant_tensor *tensors, int32_t count, int32_t k, secant_dtype dtype,
                                 const char *accessor) {
    if (k >= 0 && k < count && tensors[k].dtype == dtype) return tensors[k].data;

    fprintf(stderr, "%s(call, %d): %s\n", accessor, (int)k,
            k >= 0 && k < count ? "that tensor has another dtype" : "the signature has no such tensor");
    abort();
}

/* For a dtype T, defines secant_in_T, secant_out_T, secant_dout_T and secant_din_T, which return the data of in[k] and
 * so on. No pointer is const, since many existing functions take none. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define SECANT_ACCESSOR_(field, count, name, type, dtype)                                                              \
    static inline type *secant_##field##_##name(const secant_call *call, int32_t k) {                                  \
        return (type *)secant_data_(call->field, call->count, k, dtype, __func__);                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define SECANT_ACCESSORS_(name, type, dtype)                                                                           \
    SECANT_ACCESSOR_(in, inputs, name, type, dtype)                                                                    \
    SECANT_ACCESSOR_(out, outputs, name, type, dtype)                                                                  \
    SECANT_ACCESSOR_(dout, outputs, name, type, dtype)                                                                 \
    SECANT_ACCESSOR_(din, inputs, name, type, dtype)

SECANT_ACCESSORS_(f64, double, SECANT_F64)
SECANT_ACCESSORS_(f32, float, SECANT_F32)
SECANT_ACCESSORS_(f16, uint16_t, SECANT_F16)
SECANT_ACCESSORS_(bf16, uint16_t, SECANT_BF16)
SECANT_ACCESSORS_(f8e4m3, uint8_t, SECANT_F8E4M3)
SECANT_ACCESSORS_(f8e5m2, uint8_t, SECANT_F8E5M2)
SECANT_ACCESSORS_(i8, int8_t, SECANT_I8)
SECANT_ACCESSORS_(u8, uint8_t, SECANT_U8)
SECANT_ACCESSORS_(i32, int32_t, SECANT_I32)
SECANT_ACCESSORS_(i64, int64_t, SECANT_I64)
SECANT_ACCESSOR_(in, inputs, bool, uint8_t, SECANT_BOOL)
SECANT_ACCESSOR_(out, outputs, bool, uint8_t, SECANT_BOOL)

/* Returns the element of a host tensor, of any dtype, that lies `offset` elements from its data. */
static inline double secant_get(const secant_tensor *tensor, int64_t offset) {
    const void *data = tensor->data;
    switch (tensor->dtype) {
    case SECANT_F64: return ((const double *)data)[offset];
    case SECANT_F32: return ((const float *)data)[offset];
    case SECANT_F16: return secant_from_f16(((const uint16_t *)data)[offset]);
    case SECANT_BF16: return secant_from_bf16(((const uint16_t *)data)[offset]);
    case SECANT_F8E4M3: return secant_from_f8e4m3(((const uint8_t *)data)[offset]);
    case SECANT_F8E5M2: return secant_from_f8e5m2(((const uint8_t *)data)[offset]);
    case SECANT_I8: return ((const int8_t *)data)[offset];
    case SECANT_I32: return ((const int32_t *)data)[offset];
    case SECANT_I64: return (double)((const int64_t *)data)[offset];
    default: return ((const uint8_t *)data)[offset];
    }
}

/* Sets that element. A float is rounded by way of f32, and an integer must be one that the dtype holds. */
static inline void secant_set(const secant_tensor *tensor, int64_t offset, double value) {
    void *data = tensor->data;
    switch (tensor->dtype) {
    case SECANT_F64: ((double *)data)[offset] = value; break;
    case SECANT_F32: ((float *)data)[offset] = (float)value; break;
    case SECANT_F16: ((uint16_t *)data)[offset] = secant_to_f16((float)value); break;
    case SECANT_BF16: ((uint16_t *)data)[offset] = secant_to_bf16((float)value); break;
    case SECANT_F8E4M3: ((uint8_t *)data)[offset] = secant_to_f8e4m3((float)value); break;
    case SECANT_F8E5M2: ((uint8_t *)data)[offset] = secant_to_f8e5m2((float)value); break;
    case SECANT_I8: ((int8_t *)data)[offset] = (int8_t)value; break;
    case SECANT_I32: ((int32_t *)data)[offset] = (int32_t)value; break;
    case SECANT_I64: ((int64_t *)data)[offset] = (int64_t)value; break;
    default: ((uint8_t *)data)[offset] = (uint8_t)value; break;
    }
}

#endif
