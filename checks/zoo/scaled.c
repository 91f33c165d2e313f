/* Scaled products c[M,N] of a[M,K] and b[N,K], in fp8 or int8. */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    scaled_e4m3,
    scaled_e5m2,
    scaled_int8_rows,
    scaled_blocks,

    /* Faulty */
    scaled_e4m3_flushes, /* reads subnormal numbers as 0 */
    scaled_e5m2_read_as_e4m3,
    scaled_int8_unsigned,    /* reads a as u8 */
    scaled_int8_saturates,   /* the sum of a pair of products saturates at 2^14 */
    scaled_rows_one_scale,   /* uses the first scale of b for all its rows */
    scaled_blocks_first_rows /* uses the scales of the first block of rows of b */
} scaled_variant;

static float decode(scaled_variant variant, const secant_tensor *tensor, int64_t i) {
    const uint8_t byte = ((const uint8_t *)tensor->data)[i];
    const bool is_subnormal = (byte & 0x78) == 0;
    if (variant == scaled_e4m3_flushes && is_subnormal) return 0;
    return variant == scaled_e5m2_read_as_e4m3 ? secant_from_f8e4m3(byte) : load(tensor, i);
}

static float fp8_product(const secant_call *call, int64_t m, int64_t n, int64_t first, int64_t end) {
    const scaled_variant variant = variant_of(call);
    const int64_t K = call->in[0].shape[1];
    float sum = 0;
    for (int64_t k = first; k < end && k < K; k++)
        sum += decode(variant, &call->in[0], m * K + k) * decode(variant, &call->in[1], n * K + k);
    return sum;
}

static int by_tensor(const secant_call *call) {
    const int64_t N = secant_dim(call, "n");
    const float scale = load(&call->in[2], 0) * load(&call->in[3], 0);
    for (int64_t i = 0; i < secant_count(&call->out[0]); i++)
        store(&call->out[0], i, scale * fp8_product(call, i / N, i % N, 0, INT64_MAX));
    return 0;
}

static int by_block(const secant_call *call) {
    const int64_t N = secant_dim(call, "n");
    const int64_t side = whole_attr(call, "block");
    const int64_t blocks = call->in[2].shape[1];

    for (int64_t i = 0; i < secant_count(&call->out[0]); i++) {
        const int64_t row_block = variant_of(call) == scaled_blocks_first_rows ? 0 : i % N / side;
        float sum = 0;
        for (int64_t j = 0; j < blocks; j++) {
            const float scale = load(&call->in[2], i / N * blocks + j) * load(&call->in[3], row_block * blocks + j);
            sum += scale * fp8_product(call, i / N, i % N, j * side, (j + 1) * side);
        }
        store(&call->out[0], i, sum);
    }
    return 0;
}

static int64_t int8_product(scaled_variant variant, const int8_t *a, const int8_t *b, int64_t K) {
    int64_t sum = 0;
    for (int64_t first = 0; first < K; first += 2) {
        int32_t pair = 0;
        for (int64_t k = first; k < first + 2 && k < K; k++)
            pair += (variant == scaled_int8_unsigned ? (uint8_t)a[k] : a[k]) * b[k];
        sum += variant == scaled_int8_saturates && pair > INT16_MAX / 2 ? INT16_MAX / 2 : pair;
    }
    return sum;
}

static int int8_by_row(const secant_call *call) {
    const scaled_variant variant = variant_of(call);
    const int64_t N = secant_dim(call, "n");
    const int64_t K = secant_dim(call, "k");

    for (int64_t i = 0; i < secant_count(&call->out[0]); i++) {
        const int64_t sum =
            int8_product(variant, secant_in_i8(call, 0) + i / N * K, secant_in_i8(call, 1) + i % N * K, K);
        const float scale_b = load(&call->in[3], variant == scaled_rows_one_scale ? 0 : i % N);
        store(&call->out[0], i, (float)sum * load(&call->in[2], i / N) * scale_b);
    }
    return 0;
}

#define BY_TENSOR(type)                                                                                                \
    .op = "scaled_mm", .signature = "a[m,k]:" type ", b[n,k]:" type ", scale_a[]:f32>0, scale_b[]:f32>0 -> c[m,n]",    \
    .forward = by_tensor
#define INT8_BY_ROW                                                                                                    \
    .op = "scaled_mm_rowwise", .signature = "a[m,k]:i8, b[n,k]:i8, scale_a[m]:f32>0, scale_b[n]:f32>0 -> c[m,n]",      \
    .forward = int8_by_row
#define BY_BLOCK .op = "scaled_mm_blockwise", .attributes = "*", .forward = by_block

/* clang-format off */
SECANT_KERNELS(
    CORRECT(scaled_e4m3, BY_TENSOR("f8e4m3")),
    CORRECT(scaled_e5m2, BY_TENSOR("f8e5m2")),
    CORRECT(scaled_int8_rows, INT8_BY_ROW),
    CORRECT(scaled_blocks, BY_BLOCK),
    FAULTY(scaled_e4m3_flushes, "c", "unknown|precision|zero", BY_TENSOR("f8e4m3")),
    FAULTY(scaled_e5m2_read_as_e4m3, "c", "unknown|scale", BY_TENSOR("f8e5m2")),
    FAULTY(scaled_int8_unsigned, "c", "unknown|nonfinite", INT8_BY_ROW),
    FAULTY(scaled_int8_saturates, "c", "unknown|scale|precision", INT8_BY_ROW),
    FAULTY(scaled_rows_one_scale, "c", "unknown|tail|scale", INT8_BY_ROW),
    FAULTY(scaled_blocks_first_rows, "c", "tail", BY_BLOCK))
/* clang-format on */
