/* The table of dtypes, and the loops that convert between them. */
#include "core/dtype.h"

#include "core/simd.h"
#include "core/status.h"

#include <float.h>
#include <math.h>
#include <secant/half.h>
#include <strings.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* A conversion in two stages takes this many elements at a time, so that they stay in the L1 cache between them. */
enum { CHUNK = 512 };

static const sec_dtype_info dtypes[SEC_DTYPE_END] = {
    [0] = {.name = "other"},
    [SECANT_F64] = {.name = "f64", .size = 8, .eps = DBL_EPSILON, .tiny = DBL_MIN, .max = DBL_MAX},
    [SECANT_F32] = {.name = "f32", .size = 4, .eps = FLT_EPSILON, .tiny = FLT_MIN, .max = FLT_MAX},
    [SECANT_F16] = {.name = "f16", .size = 2, .eps = 0x1p-10, .tiny = 0x1p-14, .max = 65504},
    [SECANT_BF16] = {.name = "bf16", .size = 2, .eps = 0x1p-7, .tiny = FLT_MIN, .max = 0x1.fep127},
    [SEC_WIDE] = {.name = "long double",
                  .size = sizeof(long double),
                  .eps = (double)LDBL_EPSILON,
                  .tiny = DBL_MIN,
                  .max = DBL_MAX},
    [SECANT_I8] = {.name = "i8", .size = 1},
    [SEC_I16] = {.name = "i16", .size = 2},
    [SECANT_I32] = {.name = "i32", .size = 4},
    [SECANT_I64] = {.name = "i64", .size = 8},
    [SECANT_U8] = {.name = "u8", .size = 1},
    [SEC_U16] = {.name = "u16", .size = 2},
    [SEC_U32] = {.name = "u32", .size = 4},
    [SEC_U64] = {.name = "u64", .size = 8},
    [SECANT_BOOL] = {.name = "bool", .size = 1},
    [SECANT_F8E4M3] = {.name = "f8e4m3", .size = 1, .eps = 0x1p-3, .tiny = 0x1p-6, .max = 448},
    [SECANT_F8E5M2] = {.name = "f8e5m2", .size = 1, .eps = 0x1p-2, .tiny = 0x1p-14, .max = 57344},
    [SEC_C64] = {.name = "c64", .size = 8, .eps = FLT_EPSILON, .tiny = FLT_MIN, .max = FLT_MAX},
    [SEC_C128] = {.name = "c128", .size = 16, .eps = DBL_EPSILON, .tiny = DBL_MIN, .max = DBL_MAX},
    [SEC_F8E4M3FNUZ] = {.name = "f8e4m3fnuz", .size = 1, .eps = 0x1p-3, .tiny = 0x1p-7, .max = 240},
    [SEC_F8E5M2FNUZ] = {.name = "f8e5m2fnuz", .size = 1, .eps = 0x1p-2, .tiny = 0x1p-15, .max = 57344},
    [SEC_F8E8M0] = {.name = "f8e8m0", .size = 1, .eps = 1, .tiny = 0x1p-127, .max = 0x1p127},
    [SEC_F4] = {.name = "f4", .size = 1, .eps = 0.5, .tiny = 1, .max = 6},
};

static const struct {
    const char *name;
    secant_dtype dtype;
} other_spellings[] = {
    {"float64", SECANT_F64},
    {"fp64", SECANT_F64},
    {"double", SECANT_F64},
    {"float32", SECANT_F32},
    {"fp32", SECANT_F32},
    {"float", SECANT_F32},
    {"float16", SECANT_F16},
    {"fp16", SECANT_F16},
    {"half", SECANT_F16},
    {"int32", SECANT_I32},
    {"bfloat16", SECANT_BF16},
    {"int8", SECANT_I8},
    {"uint8", SECANT_U8},
    {"int64", SECANT_I64},
    {"float8_e4m3fn", SECANT_F8E4M3},
    {"float8_e5m2", SECANT_F8E5M2},
    {"int16", SEC_I16},
    {"uint16", SEC_U16},
    {"uint32", SEC_U32},
    {"uint64", SEC_U64},
    {"complex64", SEC_C64},
    {"complex128", SEC_C128},
    {"float8_e4m3fnuz", SEC_F8E4M3FNUZ},
    {"float8_e5m2fnuz", SEC_F8E5M2FNUZ},
    {"float8_e8m0fnu", SEC_F8E8M0},
};

const sec_dtype_info *sec_dtype(secant_dtype dtype) {
    const bool is_known = dtype > 0 && dtype < SEC_DTYPE_END;
    return &dtypes[is_known ? dtype : 0];
}

secant_dtype sec_dtype_named(const char *name) {
    for (secant_dtype dtype = 1; dtype < SEC_DTYPE_END; dtype++)
        if (strcasecmp(name, dtypes[dtype].name) == 0) return dtype;

    for (int k = 0; k < SEC_COUNT(other_spellings); k++)
        if (strcasecmp(name, other_spellings[k].name) == 0) return other_spellings[k].dtype;
    return 0;
}

sec_integer_range sec_range_of_integers(secant_dtype dtype) {
    switch (dtype) {
    case SECANT_BOOL: return (sec_integer_range){0, 1};
    case SECANT_U8: return (sec_integer_range){0, UINT8_MAX};
    case SECANT_I8: return (sec_integer_range){INT8_MIN, INT8_MAX};
    case SECANT_I32: return (sec_integer_range){INT32_MIN, INT32_MAX};
    default: return (sec_integer_range){-SEC_LARGEST_EXACT_INTEGER, SEC_LARGEST_EXACT_INTEGER};
    }
}

static bool from_bool(uint8_t byte) {
    return byte != 0;
}

/* Decodes a float that has no special values, from the bits below its sign. */
static double from_small_float(unsigned bits, int sign_bit, secant_dtype dtype) {
    const unsigned steps_in_binade = (unsigned)(1 / dtypes[dtype].eps);
    const unsigned magnitude = bits & ((1U << sign_bit) - 1);
    const unsigned binade = SEC_MAX(magnitude / steps_in_binade, 1) - 1;

    const double value =
        ldexp((magnitude - binade * steps_in_binade) * dtypes[dtype].eps * dtypes[dtype].tiny, (int)binade);
    return bits >> sign_bit & 1 ? -value : value;
}

static double from_f8e4m3fnuz(uint8_t byte) {
    return byte == 0x80 ? NAN : from_small_float(byte, 7, SEC_F8E4M3FNUZ);
}

static double from_f8e5m2fnuz(uint8_t byte) {
    return byte == 0x80 ? NAN : from_small_float(byte, 7, SEC_F8E5M2FNUZ);
}

static double from_f8e8m0(uint8_t byte) {
    return byte == 0xff ? NAN : ldexp(dtypes[SEC_F8E8M0].tiny, byte);
}

static double from_f4(uint8_t byte) {
    return from_small_float(byte, 3, SEC_F4);
}

#if defined(__x86_64__)
/* Converts as many whole vectors of 16 as fit in `count`, and returns the number of elements in them. */
__attribute__((target("avx512f"))) static int64_t f16_to_floats_avx512(float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i + 16 <= count; i += 16)
        _mm512_storeu_ps(to + i, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from + i))));
    return count / 16 * 16;
}

/* Converts as many whole vectors of 8 as fit in `count`, and returns the number of elements in them. */
__attribute__((target("avx,f16c"))) static int64_t f16_to_floats_f16c(float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
    return count / 8 * 8;
}
#endif

static void f16_to_floats(float *to, const uint16_t *from, int64_t count) {
    int64_t converted = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f")) {
        converted = f16_to_floats_avx512(to, from, count);
    } else if (__builtin_cpu_supports("avx2")) { /* which implies F16C */
        converted = f16_to_floats_f16c(to, from, count);
    }
#endif

    for (int64_t i = converted; i < count; i++) to[i] = secant_from_f16(from[i]);
}

SEC_CLONED static void bf16_to_floats(float *to, const uint16_t *from, int64_t count) {
#pragma omp simd simdlen(32)
    for (int64_t i = 0; i < count; i++) to[i] = secant_from_bf16(from[i]);
}

const float *sec_as_floats(float *buffer, const void *from, secant_dtype dtype, int64_t count) {
    switch (dtype) {
    case SECANT_F32: return from;
    case SECANT_F16: f16_to_floats(buffer, from, count); return buffer;
    case SECANT_BF16: bf16_to_floats(buffer, from, count); return buffer;
    default: return NULL;
    }
}

SEC_CLONED static void floats_to_doubles(double *to, const float *from, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) to[i] = from[i];
}

/* Converts f32, f16 or bf16 to double by way of float, for which there are vector loops. */
static void to_doubles_through_floats(double *to, const void *from, secant_dtype dtype, int64_t count) {
    float buffer[CHUNK];
    for (int64_t first = 0; first < count; first += CHUNK) {
        const int64_t length = SEC_MIN(CHUNK, count - first);
        const char *chunk = (const char *)from + first * dtypes[dtype].size;
        floats_to_doubles(to + first, sec_as_floats(buffer, chunk, dtype, length), length);
    }
}

/* Converts `count` elements of a C type to double. DECODE first passes each through a function. */
#define DECODE(type, decode, to, from, count)                                                                          \
    for (int64_t i = 0; i < (count); i++) (to)[i] = (double)decode(((const type *)(from))[i])
#define CAST(type, to, from, count) DECODE(type, +, to, from, count)

void sec_to_double(double *to, const void *from, secant_dtype dtype, int64_t count) {
    switch (dtype) {
    case SECANT_F64: CAST(double, to, from, count); break;
    case SECANT_F32:
    case SECANT_F16:
    case SECANT_BF16: to_doubles_through_floats(to, from, dtype, count); break;
    case SEC_WIDE: CAST(long double, to, from, count); break;
    case SECANT_I8: CAST(int8_t, to, from, count); break;
    case SEC_I16: CAST(int16_t, to, from, count); break;
    case SECANT_I32: CAST(int32_t, to, from, count); break;
    case SECANT_I64: CAST(int64_t, to, from, count); break;
    case SECANT_U8: CAST(uint8_t, to, from, count); break;
    case SEC_U16: CAST(uint16_t, to, from, count); break;
    case SEC_U32: CAST(uint32_t, to, from, count); break;
    case SEC_U64: CAST(uint64_t, to, from, count); break;
    case SECANT_BOOL: DECODE(uint8_t, from_bool, to, from, count); break;
    case SECANT_F8E4M3: DECODE(uint8_t, secant_from_f8e4m3, to, from, count); break;
    case SECANT_F8E5M2: DECODE(uint8_t, secant_from_f8e5m2, to, from, count); break;
    case SEC_F8E4M3FNUZ: DECODE(uint8_t, from_f8e4m3fnuz, to, from, count); break;
    case SEC_F8E5M2FNUZ: DECODE(uint8_t, from_f8e5m2fnuz, to, from, count); break;
    case SEC_F8E8M0: DECODE(uint8_t, from_f8e8m0, to, from, count); break;
    case SEC_F4: DECODE(uint8_t, from_f4, to, from, count); break;
    default: break;
    }
}

/* Rounds toward zero, and sets the last bit if that lost anything. Rounding such a float to 16 bits gives what rounding
 * the double directly would; rounding to nearest twice does not. */
static float round_to_odd(double x) {
    const float nearest = (float)x;
    if ((double)nearest == x || !isfinite(nearest)) return nearest;

    const bool rounded_away_from_zero = fabs((double)nearest) > fabs(x);
    const uint32_t truncated = secant_bits_of_(nearest) - rounded_away_from_zero;
    return secant_float_of_(truncated | 1U);
}

/* Truncates to int32. A NaN or a value out of range, which C leaves undefined, gives INT32_MIN. */
static int32_t to_int32(double x) {
    return fabs(x) <= INT32_MAX ? (int32_t)x : INT32_MIN;
}

/* Does the same for int64. */
static int64_t to_int64(double x) {
    return fabs(x) < 0x1p63 ? (int64_t)x : INT64_MIN;
}

/* Sets each of `count` elements of a C type to an expression in `x`, its value as a double. */
#define ENCODE(type, expression, to, from, count)                                                                      \
    for (int64_t i = 0; i < (count); i++) {                                                                            \
        const double x = (from)[i];                                                                                    \
        ((type *)(to))[i] = (type)(expression);                                                                        \
    }

void sec_from_double(void *to, secant_dtype dtype, const double *from, int64_t count) {
    switch (dtype) {
    case SECANT_F64: memmove(to, from, (size_t)count * sizeof *from); break;
    case SECANT_F32: ENCODE(float, x, to, from, count) break;
    case SECANT_F16: ENCODE(uint16_t, secant_to_f16(round_to_odd(x)), to, from, count) break;
    case SECANT_BF16: ENCODE(uint16_t, secant_to_bf16(round_to_odd(x)), to, from, count) break;
    case SECANT_F8E4M3: ENCODE(uint8_t, secant_to_f8e4m3(round_to_odd(x)), to, from, count) break;
    case SECANT_F8E5M2: ENCODE(uint8_t, secant_to_f8e5m2(round_to_odd(x)), to, from, count) break;
    case SEC_WIDE: ENCODE(long double, x, to, from, count) break;
    case SECANT_I32: ENCODE(int32_t, to_int32(x), to, from, count) break;
    case SECANT_I64: ENCODE(int64_t, to_int64(x), to, from, count) break;
    case SECANT_I8:
    case SECANT_U8: ENCODE(uint8_t, to_int32(x), to, from, count) break;
    case SECANT_BOOL: ENCODE(uint8_t, x != 0, to, from, count) break;
    default: break;
    }
}

void sec_round(double *values, secant_dtype dtype, int64_t count) {
    const bool is_narrower = dtype == SECANT_F32 || dtype == SECANT_F16 || dtype == SECANT_BF16 || sec_is_fp8(dtype);
    if (!is_narrower) return;

    union {
        float single[CHUNK];
        uint16_t half[CHUNK];
    } stored;

    for (int64_t first = 0; first < count; first += CHUNK) {
        const int64_t length = SEC_MIN(CHUNK, count - first);
        sec_from_double(&stored, dtype, values + first, length);
        sec_to_double(values + first, &stored, dtype, length);
    }
}

/* Returns the largest power of two that is at most a positive, normal x, by clearing its fraction. */
static double power_of_two_below(double x) {
    const uint64_t exponent_mask = 0x7ff0000000000000ULL;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= exponent_mask;

    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

double sec_ulp(double value, secant_dtype dtype) {
    const sec_dtype_info *info = sec_dtype(dtype);

    /* Subnormal numbers are spaced like the smallest normal ones. */
    const double magnitude = SEC_MAX(fabs(value), info->tiny);
    return power_of_two_below(magnitude) * info->eps;
}

bool sec_holds_integer(secant_dtype dtype, double value) {
    const sec_integer_range range = sec_range_of_integers(dtype);
    return value == floor(value) && value >= range.least && value <= range.most;
}
