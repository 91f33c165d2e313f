/* Faults that need the sizes of real models. They are checked in f32 alone, with the whole sweep. */
#include "zoo.h"

typedef enum {
    /* Correct */
    large_linear,
    large_embedding,
    large_tanh,
    large_attention,

    /* Faulty */
    large_offset_in_16_bits, /* the offset into the weight wraps */
    large_second_tile,       /* a path for whole tiles loses a term in all tiles but the first row and column */
    large_fixed_panel,       /* that path holds only 4096 columns of x */
    large_id_in_15_bits,
    large_capped_grid,         /* at most 4096 blocks of 256 elements are launched */
    large_scratch_for_65536,   /* keeps one number for each row, with room for only so many */
    large_rescales_64_lanes,   /* a new maximum rescales only the first 64 elements of a head */
    large_late_query_skips_key /* with wide heads, queries past the first tile lose the first key */
} model_sizes_variant;

enum { TILE = 64, PANEL = 4096, MOST_LAUNCHED = 4096 * 256, SCRATCH_ROWS = 65536 };

static int linear_forward(const secant_call *call) {
    const model_sizes_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const int64_t I = call->in[0].shape[1];
    const int64_t O = call->in[1].shape[0];
    const float *x = call->in[0].data;
    const float *weight = call->in[1].data;
    const float *bias = call->in[2].data;
    float *y = call->out[0].data;

    const bool has_whole_tiles = N % TILE == 0 && O % TILE == 0;
    const int64_t end = variant == large_fixed_panel && N % 8 == 0 && I > PANEL ? PANEL : I;
    for (int64_t n = 0; n < N; n++) {
        for (int64_t o = 0; o < O; o++) {
            const bool loses_term = variant == large_second_tile && has_whole_tiles && n >= TILE && o >= TILE;
            const int64_t offset =
                variant == large_offset_in_16_bits && I < PANEL && O < PANEL ? (uint16_t)(o * I) : o * I;

            float sum = bias[o];
            for (int64_t i = loses_term; i < end; i++) sum += x[n * I + i] * weight[offset + i];
            y[n * O + o] = sum;
        }
    }
    return 0;
}

static int embedding_forward(const secant_call *call) {
    const int64_t E = call->in[1].shape[1];
    const int32_t *ids = call->in[0].data;
    const float *weight = call->in[1].data;
    float *y = call->out[0].data;

    const int32_t kept_bits = variant_of(call) == large_id_in_15_bits ? INT16_MAX : INT32_MAX;
    for (int64_t n = 0; n < call->in[0].shape[0]; n++)
        memcpy(&y[n * E], &weight[(ids[n] & kept_bits) * E], (size_t)E * sizeof *y);
    return 0;
}

static size_t scratch_size(const secant_call *call) {
    (void)call;
    return SCRATCH_ROWS * sizeof(float);
}

static int tanh_forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const float *x = call->in[0].data;
    float *y = call->out[0].data;
    float *scratch = call->workspace;

    const int64_t launched = variant_of(call) == large_capped_grid && count > MOST_LAUNCHED ? MOST_LAUNCHED : count;
    for (int64_t i = 0; i < launched; i++) y[i] = tanhf(x[i]);
    for (int64_t n = 0; scratch && n < call->in[0].shape[0]; n++) scratch[n] = y[n * call->in[0].shape[1]];
    return 0;
}

/* y = softmax(k query / sqrt(D)) v over the keys from `first` on, with an online softmax. */
static void attend(const secant_call *call, int64_t row, int64_t first, float *y) {
    const int64_t D = call->in[0].shape[2];
    const int64_t S = call->in[1].shape[1];
    const float *query = (const float *)call->in[0].data + row * D;
    const float *k = (const float *)call->in[1].data + row / call->in[0].shape[1] * S * D;
    const float *v = (const float *)call->in[2].data + row / call->in[0].shape[1] * S * D;

    float max = -INFINITY;
    float sum = 0;
    for (int64_t s = first; s < S; s++) {
        float score = 0;
        for (int64_t d = 0; d < D; d++) score += query[d] * k[s * D + d];
        score /= sqrtf((float)D);

        const float rescale = expf(max - fmaxf(max, score));
        max = fmaxf(max, score);
        const float weight = expf(score - max);
        sum = sum * rescale + weight;

        const int64_t rescaled = variant_of(call) == large_rescales_64_lanes && s >= TILE ? TILE : D;
        for (int64_t d = 0; d < D; d++) y[d] = y[d] * (d < rescaled ? rescale : 1) + weight * v[s * D + d];
    }

    for (int64_t d = 0; d < D; d++) y[d] /= sum;
}

static int attention_forward(const secant_call *call) {
    const int64_t T = call->in[0].shape[1];
    const int64_t D = call->in[0].shape[2];
    float *y = call->out[0].data;

    set_to_zero(&call->out[0]);
    for (int64_t row = 0; row < call->in[0].shape[0] * T; row++) {
        const bool is_late = row % T >= TILE && D >= TILE && call->in[1].shape[1] > 1;
        attend(call, row, variant_of(call) == large_late_query_skips_key && is_late, &y[row * D]);
    }
    return 0;
}

#define LINEAR .op = "linear", .forward = linear_forward
#define EMBEDDING .op = "embedding", .forward = embedding_forward
#define TANH .op = "tanh", .forward = tanh_forward
#define ATTENTION .op = "attention", .forward = attention_forward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(large_linear, LINEAR),
    CORRECT(large_embedding, EMBEDDING),
    CORRECT(large_tanh, TANH),
    CORRECT(large_attention, ATTENTION),
    FAULTY(large_offset_in_16_bits, "y", "tail", LINEAR),
    FAULTY(large_second_tile, "y", "tail", LINEAR),
    FAULTY(large_fixed_panel, "y", "tail", LINEAR),
    FAULTY(large_id_in_15_bits, "y", "tail", EMBEDDING),
    FAULTY(large_capped_grid, "y", "unwritten|tail", TANH),
    FAULTY(large_scratch_for_65536, "", "overrun", TANH, .workspace = scratch_size),
    FAULTY(large_rescales_64_lanes, "y", "tail", ATTENTION),
    FAULTY(large_late_query_skips_key, "y", "tail", ATTENTION))
/* clang-format on */
