/* Attention in bf16 of T queries on S keys of width D, with an online softmax over tiles of keys. */
#define DTYPE SECANT_BF16
#include "../zoo/zoo.h"

typedef enum {
    /* Correct */
    attention_tiled,

    /* Faulty */
    attention_no_rescale /* does not rescale the sum of values when a later tile has a larger score */
} attention_variant;

enum { IN_Q, IN_K, IN_V };

enum { TILE = 64 };

static size_t workspace_size(const secant_call *call) {
    return (size_t)call->in[IN_Q].shape[2] * sizeof(float);
}

static float score_of(const uint16_t *q, const uint16_t *k, int64_t D) {
    float sum = 0;
    for (int64_t d = 0; d < D; d++) sum += secant_from_bf16(q[d]) * secant_from_bf16(k[d]);
    return sum / sqrt((float)D);
}

/* y[D] = softmax(k[S,D] . q[D] / sqrt D) . v[S,D], with the probabilities rounded to bf16. */
static void attend(const secant_call *call, const uint16_t *q, const uint16_t *k, const uint16_t *v, uint16_t *y) {
    const int64_t S = call->in[IN_K].shape[1];
    const int64_t D = call->in[IN_K].shape[2];
    float *numerator = memset(call->workspace, 0, workspace_size(call));
    float denominator = 0;
    float largest = -INFINITY;

    for (int64_t start = 0; start < S; start += TILE) {
        const int64_t keys = S - start < TILE ? S - start : TILE;
        const float largest_before = largest;
        float scores[TILE];
        for (int64_t s = 0; s < keys; s++) {
            scores[s] = score_of(q, k + (start + s) * D, D);
            largest = fmax(largest, scores[s]);
        }

        const float rescale = exp(largest_before - largest);
        denominator *= rescale;
        if (variant_of(call) != attention_no_rescale)
            for (int64_t d = 0; d < D; d++) numerator[d] *= rescale;

        for (int64_t s = 0; s < keys; s++) {
            const float p = exp(scores[s] - largest);
            const float rounded_p = secant_from_bf16(secant_to_bf16(p));
            denominator += p;
            for (int64_t d = 0; d < D; d++) numerator[d] += rounded_p * secant_from_bf16(v[(start + s) * D + d]);
        }
    }

    for (int64_t d = 0; d < D; d++) y[d] = secant_to_bf16(numerator[d] / denominator);
}

static int forward(const secant_call *call) {
    const int64_t B = call->in[IN_Q].shape[0];
    const int64_t T = call->in[IN_Q].shape[1];
    const int64_t S = call->in[IN_K].shape[1];
    const int64_t D = call->in[IN_K].shape[2];
    const uint16_t *q = call->in[IN_Q].data;
    const uint16_t *k = call->in[IN_K].data;
    const uint16_t *v = call->in[IN_V].data;
    uint16_t *y = call->out[0].data;

    for (int64_t row = 0; row < B * T; row++) {
        const int64_t first_key = row / T * S * D;
        attend(call, q + row * D, k + first_key, v + first_key, y + row * D);
    }
    return 0;
}

#define ATTENTION .op = "attention", .forward = forward, .workspace = workspace_size

SECANT_KERNELS(VARIANT(attention_tiled, ATTENTION), VARIANT(attention_no_rescale, ATTENTION))
