/* Kernels that read or write fp8, integers and booleans, each with a reference of its own. */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    to_e4m3,
    to_e5m2,
    to_int8,
    from_u8,         /* subtracts a zero point, and scales */
    bucket_i64,      /* gives an id's remainder by 1000 */
    compare_to_bool, /* keeps a flag only where x is positive */

    /* Faulty */
    to_e4m3_truncates,
    to_e5m2_overflows, /* gives Inf, and does not saturate */
    to_int8_wraps,     /* does not clamp */
    from_u8_signed,    /* reads its input as i8 */
    bucket_i64_in_32_bits,
    compare_ignores_flag
} conversions_variant;

static const float LARGEST_E4M3 = 448;
static const float LARGEST_E5M2 = 57344;
static const float FP8_SCALE = 1024; /* so that the large values of every dtype overflow */
static const float INT8_SCALE = 64;

enum { BUCKETS = 1000, E5M2_INFINITY = 0x7c, SIGN_BIT = 0x80 };

static int to_fp8(const secant_call *call) {
    const conversions_variant variant = variant_of(call);
    const secant_tensor *y = &call->out[0];
    uint8_t *bytes = y->data;

    for (int64_t i = 0; i < secant_count(y); i++) {
        const float x = load(&call->in[0], i) * (float)secant_attr(call, "scale");
        store(y, i, x);
        if (variant == to_e4m3_truncates && fabsf(load(y, i)) > fabsf(x)) bytes[i]--;
        if (variant == to_e5m2_overflows && fabsf(x) > 2 * LARGEST_E5M2)
            bytes[i] = (bytes[i] & SIGN_BIT) | E5M2_INFINITY;
    }
    return 0;
}

static int to_fp8_reference(const secant_call *call) {
    const double largest = secant_attr(call, "scale") == FP8_SCALE ? LARGEST_E5M2 : LARGEST_E4M3;
    for (int64_t i = 0; i < secant_dim(call, "n"); i++)
        secant_out_f64(call, 0)[i] =
            fmax(-largest, fmin(secant_in_f64(call, 0)[i] * secant_attr(call, "scale"), largest));
    return 0;
}

static int to_int8_forward(const secant_call *call) {
    for (int64_t i = 0; i < secant_dim(call, "n"); i++) {
        const float rounded = rintf(load(&call->in[0], i) * INT8_SCALE);
        const float limit = variant_of(call) == to_int8_wraps ? INT16_MAX : INT8_MAX;
        secant_out_i8(call, 0)[i] = (int8_t)(int16_t)fmaxf(-limit, fminf(rounded, limit));
    }
    return 0;
}

static int to_int8_reference(const secant_call *call) {
    for (int64_t i = 0; i < secant_dim(call, "n"); i++)
        secant_out_i8(call, 0)[i] =
            (int8_t)fmax(-INT8_MAX, fmin(rint(secant_in_f64(call, 0)[i] * INT8_SCALE), INT8_MAX));
    return 0;
}

static int from_u8_forward(const secant_call *call) {
    const uint8_t *q = secant_in_u8(call, 0);
    for (int64_t i = 0; i < secant_dim(call, "n"); i++) {
        const int value = variant_of(call) == from_u8_signed ? (int8_t)q[i] : q[i];
        store(&call->out[0], i, (float)(value - *secant_in_u8(call, 1)) * load(&call->in[2], 0));
    }
    return 0;
}

static int from_u8_reference(const secant_call *call) {
    for (int64_t i = 0; i < secant_dim(call, "n"); i++)
        secant_out_f64(call, 0)[i] = (secant_in_u8(call, 0)[i] - *secant_in_u8(call, 1)) * *secant_in_f64(call, 2);
    return 0;
}

static int bucket_forward(const secant_call *call) {
    const int64_t *ids = secant_in_i64(call, 0);
    for (int64_t i = 0; i < secant_dim(call, "n"); i++)
        secant_out_i64(call, 0)[i] = (variant_of(call) == bucket_i64_in_32_bits ? (uint32_t)ids[i] : ids[i]) % BUCKETS;
    return 0;
}

static int bucket_reference(const secant_call *call) {
    for (int64_t i = 0; i < secant_dim(call, "n"); i++)
        secant_out_i64(call, 0)[i] = secant_in_i64(call, 0)[i] % BUCKETS;
    return 0;
}

static int compare_forward(const secant_call *call) {
    for (int64_t i = 0; i < secant_dim(call, "n"); i++) {
        const bool flag = secant_in_bool(call, 1)[i] || variant_of(call) == compare_ignores_flag;
        secant_out_bool(call, 0)[i] = flag && load(&call->in[0], i) > 0;
    }
    return 0;
}

static int compare_reference(const secant_call *call) {
    for (int64_t i = 0; i < secant_dim(call, "n"); i++)
        secant_out_bool(call, 0)[i] = secant_in_bool(call, 1)[i] && secant_in_f64(call, 0)[i] > 0;
    return 0;
}

#define TO_E4M3 .signature = "x[n] -> y[n]:f8e4m3; scale=3", .forward = to_fp8, .reference = to_fp8_reference
#define TO_E5M2 .signature = "x[n] -> y[n]:f8e5m2; scale=1024", .forward = to_fp8, .reference = to_fp8_reference
#define TO_INT8 .signature = "x[n] -> y[n]:i8", .forward = to_int8_forward, .reference = to_int8_reference
#define FROM_U8                                                                                                        \
    .signature = "q[n]:u8, zero[]:u8, scale[]>0 -> y[n]", .forward = from_u8_forward, .reference = from_u8_reference
#define BUCKET                                                                                                         \
    .signature = "ids[n]:i64>=0<=1e12 -> y[n]:i64>=0<1000", .forward = bucket_forward, .reference = bucket_reference
#define COMPARE                                                                                                        \
    .signature = "x[n], flag[n]:bool -> y[n]:bool", .forward = compare_forward, .reference = compare_reference

/* clang-format off */
SECANT_KERNELS(
    CORRECT(to_e4m3, TO_E4M3),
    CORRECT(to_e5m2, TO_E5M2),
    CORRECT(to_int8, TO_INT8),
    CORRECT(from_u8, FROM_U8),
    CORRECT(bucket_i64, BUCKET),
    CORRECT(compare_to_bool, COMPARE),
    FAULTY(to_e4m3_truncates, "y", "unknown|scale|precision", TO_E4M3),
    FAULTY(to_e5m2_overflows, "y", "nonfinite", TO_E5M2),
    FAULTY(to_int8_wraps, "y", "unknown|sign", TO_INT8),
    FAULTY(from_u8_signed, "y", "unknown", FROM_U8),
    FAULTY(bucket_i64_in_32_bits, "y", "unknown", BUCKET),
    FAULTY(compare_ignores_flag, "y", "unknown", COMPARE))
/* clang-format on */
