/* Element types, and conversion to and from double. */
#ifndef SEC_CORE_DTYPE_H
#define SEC_CORE_DTYPE_H

#include <secant/kernel.h>
#include <stdbool.h>

/* Types that no plug-in meets. They are never stored by number, so they may move. */
enum {
    SEC_WIDE = SECANT_I32 + 1, /* long double, the reference for f64 */
    SEC_I8,
    SEC_I16,
    SEC_I64,
    SEC_U8,
    SEC_U16,
    SEC_U32,
    SEC_U64,
    SEC_BOOL,
    SEC_F8_E4M3,
    SEC_F8_E5M2,
    SEC_C64,
    SEC_C128,
    SEC_DTYPE_END
};

typedef struct {
    const char *name;
    int size;
    double eps;  /* the spacing just above 1; 0 for an integer */
    double tiny; /* the smallest normal number */
    double max;
} sec_dtype_info;

const sec_dtype_info *sec_dtype(secant_dtype dtype);

static inline bool sec_is_float(secant_dtype dtype) { return sec_dtype(dtype)->eps > 0; }

/* The type of a complex number's two parts; any other type is its own one part. */
static inline secant_dtype sec_part_of(secant_dtype dtype) {
    return dtype == SEC_C64 ? SECANT_F32 : dtype == SEC_C128 ? SECANT_F64 : dtype;
}

static inline int sec_parts(secant_dtype dtype) { return sec_part_of(dtype) == dtype ? 1 : 2; }

/* Whether a kernel may have this as its dtype. */
static inline bool sec_is_kernel_dtype(secant_dtype dtype) { return dtype >= SECANT_F64 && dtype <= SECANT_BF16; }

/* The dtype that honest code computes in when it stores `dtype`. */
static inline secant_dtype sec_arithmetic(secant_dtype dtype) { return dtype == SECANT_F64 ? SECANT_F64 : SECANT_F32; }

/* Takes "f32" and the usual other spellings, such as "float32". Returns 0 for an unknown name. */
secant_dtype sec_dtype_named(const char *name);

/* Not for complex types, which are converted as their parts. */
void sec_to_double(double *to, const void *from, secant_dtype dtype, int64_t count);

/* f32, f16 or bf16 values as floats: where they lie, or else in `room`. NULL for any other dtype. */
const float *sec_as_floats(float *room, const void *from, secant_dtype dtype, int64_t count);

/* For the float types and int32. */
void sec_from_double(void *to, secant_dtype dtype, const double *from, int64_t count);

/* Replaces each value by the nearest that a float type can hold. */
void sec_round(double *values, secant_dtype dtype, int64_t count);

/* The distance from |value| to the next larger number of a float type. */
double sec_ulp(double value, secant_dtype dtype);

#endif
