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

static const sec_dtype_info types[SEC_DTYPE_END] = {
    [0] = {"other", 0, 0, 0, 0},
    [SECANT_F64] = {"f64", 8, DBL_EPSILON, DBL_MIN, DBL_MAX},
    [SECANT_F32] = {"f32", 4, FLT_EPSILON, FLT_MIN, FLT_MAX},
    [SECANT_F16] = {"f16", 2, 0x1p-10, 0x1p-14, 65504},
    [SECANT_BF16] = {"bf16", 2, 0x1p-7, FLT_MIN, 0x1.fep127},
    [SEC_WIDE] = {"long double", sizeof(long double), (double)LDBL_EPSILON, DBL_MIN, DBL_MAX},
    [SEC_I8] = {"i8", 1, 0, 0, 0},
    [SEC_I16] = {"i16", 2, 0, 0, 0},
    [SECANT_I32] = {"i32", 4, 0, 0, 0},
    [SEC_I64] = {"i64", 8, 0, 0, 0},
    [SEC_U8] = {"u8", 1, 0, 0, 0},
    [SEC_U16] = {"u16", 2, 0, 0, 0},
    [SEC_U32] = {"u32", 4, 0, 0, 0},
    [SEC_U64] = {"u64", 8, 0, 0, 0},
    [SEC_BOOL] = {"bool", 1, 0, 0, 0},
    [SEC_F8_E4M3] = {"f8e4m3", 1, 0x1p-3, 0x1p-6, 448},
    [SEC_F8_E5M2] = {"f8e5m2", 1, 0x1p-2, 0x1p-14, 57344},
    [SEC_C64] = {"c64", 8, FLT_EPSILON, FLT_MIN, FLT_MAX},
    [SEC_C128] = {"c128", 16, DBL_EPSILON, DBL_MIN, DBL_MAX},
};

const sec_dtype_info *sec_dtype(secant_dtype dtype) { return &types[dtype > 0 && dtype < SEC_DTYPE_END ? dtype : 0]; }

secant_dtype sec_dtype_named(const char *name) {
    static const struct {
        const char *name;
        secant_dtype dtype;
    } spellings[] = {{"float64", SECANT_F64}, {"fp64", SECANT_F64},  {"double", SECANT_F64},   {"float32", SECANT_F32},
                     {"fp32", SECANT_F32},    {"float", SECANT_F32}, {"float16", SECANT_F16},  {"fp16", SECANT_F16},
                     {"half", SECANT_F16},    {"int32", SECANT_I32}, {"bfloat16", SECANT_BF16}};
    for (secant_dtype dtype = 1; dtype < SEC_DTYPE_END; dtype++)
        if (strcasecmp(name, types[dtype].name) == 0) return dtype;
    for (int k = 0; k < SEC_COUNT(spellings); k++)
        if (strcasecmp(name, spellings[k].name) == 0) return spellings[k].dtype;
    return 0;
}

/* E4M3 has no infinity: its top exponent holds numbers, and one NaN. E5M2 is the high byte of an f16. */
static float from_e4m3(uint8_t bits) {
    const float scaled = secant_from_f16((uint16_t)((bits & 0x80U) << 8 | (bits & 0x7fU) << 7));
    return (bits & 0x7f) == 0x7f ? NAN : scaled * 256;
}

static float from_e5m2(uint8_t bits) { return secant_from_f16((uint16_t)(bits << 8)); }

#define WIDEN(type, convert, to, from, count)                                                                          \
    for (int64_t i = 0; i < (count); i++) (to)[i] = (double)convert(((const type *)(from))[i])

#if defined(__x86_64__)
/* Both return how many they did. */
__attribute__((target("avx512f"))) static int64_t widen_with_avx512(float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i + 16 <= count; i += 16)
        _mm512_storeu_ps(to + i, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from + i))));
    return count / 16 * 16;
}

__attribute__((target("avx,f16c"))) static int64_t widen_with_f16c(float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
    return count / 8 * 8;
}
#endif

SEC_CLONED static void widen_bf16(float *to, const uint16_t *from, int64_t count) {
#pragma omp simd simdlen(32)
    for (int64_t i = 0; i < count; i++) to[i] = secant_from_bf16(from[i]);
}

const float *sec_as_floats(float *room, const void *from, secant_dtype dtype, int64_t count) {
    int64_t done = 0;
    if (dtype == SECANT_BF16) return widen_bf16(room, from, count), room;
    if (dtype != SECANT_F16) return dtype == SECANT_F32 ? from : NULL;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
        done = (__builtin_cpu_supports("avx512f") ? widen_with_avx512 : widen_with_f16c)(room, from, count);
#endif
    for (; done < count; done++) room[done] = secant_from_f16(((const uint16_t *)from)[done]);
    return room;
}

SEC_CLONED static void widen_floats(double *to, const float *from, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) to[i] = from[i];
}

static void widen_through_floats(double *to, const void *from, secant_dtype dtype, int64_t count) {
    float room[512];
    for (int64_t first = 0; first < count; first += SEC_COUNT(room)) {
        const int64_t length = SEC_MIN(SEC_COUNT(room), count - first);
        widen_floats(to + first, sec_as_floats(room, (const char *)from + first * types[dtype].size, dtype, length),
                     length);
    }
}

void sec_to_double(double *to, const void *from, secant_dtype dtype, int64_t count) {
    switch (dtype) {
    case SECANT_F64: WIDEN(double, +, to, from, count); break;
    case SECANT_F32:
    case SECANT_F16:
    case SECANT_BF16: widen_through_floats(to, from, dtype, count); break;
    case SEC_WIDE: WIDEN(long double, +, to, from, count); break;
    case SEC_I8: WIDEN(int8_t, +, to, from, count); break;
    case SEC_I16: WIDEN(int16_t, +, to, from, count); break;
    case SECANT_I32: WIDEN(int32_t, +, to, from, count); break;
    case SEC_I64: WIDEN(int64_t, +, to, from, count); break;
    case SEC_U8: WIDEN(uint8_t, +, to, from, count); break;
    case SEC_U16: WIDEN(uint16_t, +, to, from, count); break;
    case SEC_U32: WIDEN(uint32_t, +, to, from, count); break;
    case SEC_U64: WIDEN(uint64_t, +, to, from, count); break;
    case SEC_BOOL: WIDEN(uint8_t, !!, to, from, count); break;
    case SEC_F8_E4M3: WIDEN(uint8_t, from_e4m3, to, from, count); break;
    case SEC_F8_E5M2: WIDEN(uint8_t, from_e5m2, to, from, count); break;
    default: break;
    }
}

/* Rounding to odd on the way through float keeps the second rounding, to 16 bits, exact. */
static float round_to_odd(double x) {
    float near = (float)x;
    if ((double)near == x || !isfinite(near)) return near;
    uint32_t bits = secant_bits_of_(near) - (fabs((double)near) > fabs(x));
    return secant_float_of_(bits | 1U);
}

void sec_from_double(void *to, secant_dtype dtype, const double *from, int64_t count) {
    switch (dtype) {
    case SECANT_F64: memmove(to, from, (size_t)count * sizeof *from); break;
    case SECANT_F32:
        for (int64_t i = 0; i < count; i++) ((float *)to)[i] = (float)from[i];
        break;
    case SECANT_F16:
        for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i] = secant_to_f16(round_to_odd(from[i]));
        break;
    case SECANT_BF16:
        for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i] = secant_to_bf16(round_to_odd(from[i]));
        break;
    case SEC_WIDE:
        for (int64_t i = 0; i < count; i++) ((long double *)to)[i] = from[i];
        break;
    case SECANT_I32:
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)to)[i] = fabs(from[i]) <= INT32_MAX ? (int32_t)from[i] : INT32_MIN;
        break;
    default: break;
    }
}

void sec_round(double *values, secant_dtype dtype, int64_t count) {
    enum { BLOCK = 512 };
    union {
        float single[BLOCK];
        uint16_t half[BLOCK];
    } stored;
    if (dtype != SECANT_F32 && dtype != SECANT_F16 && dtype != SECANT_BF16) return;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t length = SEC_MIN(BLOCK, count - first);
        sec_from_double(&stored, dtype, values + first, length);
        sec_to_double(values + first, &stored, dtype, length);
    }
}

double sec_ulp(double value, secant_dtype dtype) {
    const sec_dtype_info *type = sec_dtype(dtype);
    double size = SEC_MAX(fabs(value), type->tiny);
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits &= 0x7ff0000000000000ULL;
    memcpy(&size, &bits, sizeof bits);
    return size * type->eps;
}
