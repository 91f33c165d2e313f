/* Element types, and conversion to and from double. */
#ifndef SEC_CORE_DTYPE_H
#define SEC_CORE_DTYPE_H

#include <secant/kernel.h>
#include <stdbool.h>

/* The dtypes that no plug-in meets. They are never stored by number, so their values may change. */
enum {
    SEC_WIDE = SECANT_F8E5M2 + 1, /* long double, in which the reference for an f64 kernel runs */
    SEC_I16,
    SEC_U16,
    SEC_U32,
    SEC_U64,
    SEC_C64,
    SEC_C128,
    SEC_F8E4M3FNUZ, /* these two have no infinity and no negative zero, whose byte is their NaN */
    SEC_F8E5M2FNUZ,
    SEC_F8E8M0, /* a power of two, for the scale of a block */
    SEC_F4,     /* e2m1, in the lower half of a byte */
    SEC_DTYPE_END
};

/* As in torch.finfo. `eps`, `tiny` and `max` are 0 for a type that is not a float. */
typedef struct {
    const char *name;
    int size;    /* in bytes */
    double eps;  /* the spacing just above 1 */
    double tiny; /* the smallest normal number */
    double max;  /* the largest finite number */
} sec_dtype_info;

/* Describes a dtype. An unknown one is named "other", and has a size of 0. */
const sec_dtype_info *sec_dtype(secant_dtype dtype);

/* Whether a dtype is a real or complex floating-point type. */
static inline bool sec_is_float(secant_dtype dtype) {
    return sec_dtype(dtype)->eps > 0;
}

/* Returns the dtype of a complex number's real and imaginary parts. Any other dtype is returned as it is. */
static inline secant_dtype sec_part_of(secant_dtype dtype) {
    if (dtype == SEC_C64) return SECANT_F32;
    if (dtype == SEC_C128) return SECANT_F64;
    return dtype;
}

/* Returns how many numbers make up one element: 2 for a complex dtype, and 1 for any other. */
static inline int sec_parts(secant_dtype dtype) {
    return sec_part_of(dtype) == dtype ? 1 : 2;
}

/* Whether a kernel may have this as its dtype. */
static inline bool sec_is_kernel_dtype(secant_dtype dtype) {
    return dtype >= SECANT_F64 && dtype <= SECANT_BF16;
}

/* Whether a signature may give a tensor this dtype. */
static inline bool sec_is_tensor_dtype(secant_dtype dtype) {
    return dtype >= SECANT_F64 && dtype <= SECANT_F8E5M2;
}

static inline bool sec_is_fp8(secant_dtype dtype) {
    return dtype == SECANT_F8E4M3 || dtype == SECANT_F8E5M2;
}

/* The checker holds values as doubles, which have every integer up to this. */
#define SEC_LARGEST_EXACT_INTEGER 0x1p53

typedef struct {
    double least;
    double most;
} sec_integer_range;

/* Returns the integers that both a double and a tensor's dtype can hold. The dtype must not be a float. */
sec_integer_range sec_range_of_integers(secant_dtype dtype);

/* Whether a value is one of those. */
bool sec_holds_integer(secant_dtype dtype, double value);

/* Returns the dtype that a correct kernel computes in when it stores `dtype`. */
static inline secant_dtype sec_compute_dtype(secant_dtype dtype) {
    return dtype == SECANT_F64 ? SECANT_F64 : SECANT_F32;
}

/* Returns the dtype named "f32", or by another usual spelling such as "float32"; 0 for an unknown name. */
secant_dtype sec_dtype_named(const char *name);

/* Converts `count` elements to double. Complex numbers must be passed as their parts. */
void sec_to_double(double *to, const void *from, secant_dtype dtype, int64_t count);

/* Returns `count` elements as floats: `from` itself for f32, and `buffer`, filled, for f16 and bf16. Returns NULL for
 * any other dtype. */
const float *sec_as_floats(float *buffer, const void *from, secant_dtype dtype, int64_t count);

/* Converts `count` doubles to a tensor's dtype or SEC_WIDE. Floats are rounded to nearest, and fp8 saturates. */
void sec_from_double(void *to, secant_dtype dtype, const double *from, int64_t count);

/* Replaces each value by the nearest that a float dtype can hold. */
void sec_round(double *values, secant_dtype dtype, int64_t count);

/* Returns the distance from |value| to the next larger number of a float dtype. */
double sec_ulp(double value, secant_dtype dtype);

#endif
