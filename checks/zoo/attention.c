/* Causal attention in the manner of FlashAttention: one pass over the keys, which keeps only each query's log-sum-exp
 * for backward. The tensors are q[B,T,D], k[B,S,D], v[B,S,D] and y[B,T,D]. */
#include "zoo.h"

typedef enum {
    /* Correct */
    attention_flash,

    /* Faulty */
    attention_dq_unscaled,    /* dq lacks the factor 1 / sqrt(D) */
    attention_sees_ahead,     /* the mask lets each query see one key of the future */
    attention_no_rescale,     /* the running output is not rescaled when the running maximum rises */
    attention_dv_overwritten, /* each query overwrites dv, where it should add to it */
    attention_delta_missing   /* the softmax's backward does not subtract dy . y */
} attention_variant;

/* The workspace is log_sum_exp[B,T]. */
static size_t workspace_size(const secant_call *call) {
    return (size_t)(call->in[0].shape[0] * call->in[0].shape[1]) * sizeof(real);
}

static real dot(const real *a, const real *b, int64_t count) {
    real sum = 0;
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* The rows of k and v, taken as [B*S,D], that one query attends to. */
typedef struct {
    int64_t first;
    int64_t end;
} key_range;

/* Returns the keys that the mask leaves to a query, which is a row of q taken as [B*T,D]. */
static key_range visible_keys(const secant_call *call, int64_t query) {
    const int64_t T = call->in[0].shape[1];
    const int64_t S = call->in[1].shape[1];

    int64_t count = query % T + 1;
    if (variant_of(call) == attention_sees_ahead) count++;
    if (count > S) count = S;

    const int64_t first = query / T * S;
    return (key_range){.first = first, .end = first + count};
}

/* Adds to one query's row of y, which starts at zero, and returns the log-sum-exp of that query's scores. */
static real query_forward(const secant_call *call, int64_t query) {
    const attention_variant variant = variant_of(call);
    const int64_t D = call->in[0].shape[2];
    const real scale = 1 / sqrt((real)D);
    const real *q = (const real *)call->in[0].data + query * D;
    real *y = (real *)call->out[0].data + query * D;

    real maximum = -INFINITY;
    real sum = 0;
    const key_range keys = visible_keys(call, query);
    for (int64_t key = keys.first; key < keys.end; key++) {
        const real *k = (const real *)call->in[1].data + key * D;
        const real *v = (const real *)call->in[2].data + key * D;

        const real score = dot(q, k, D) * scale;
        const real new_maximum = fmax(maximum, score);
        const real rescale = exp(maximum - new_maximum);
        const real weight = exp(score - new_maximum);

        const real output_rescale = variant == attention_no_rescale ? 1 : rescale;
        for (int64_t d = 0; d < D; d++) y[d] = y[d] * output_rescale + weight * v[d];
        sum = sum * rescale + weight;
        maximum = new_maximum;
    }

    for (int64_t d = 0; d < D; d++) y[d] /= sum;
    return maximum + log(sum);
}

static int forward(const secant_call *call) {
    const int64_t queries = call->in[0].shape[0] * call->in[0].shape[1];
    real *log_sum_exp = call->workspace;

    set_to_zero(&call->out[0]);
    for (int64_t query = 0; query < queries; query++) log_sum_exp[query] = query_forward(call, query);
    return 0;
}

/* With -DFLUSH_TO_ZERO a subnormal probability becomes zero, as it does in a GPU's fast exp. */
static real flushed(real probability) {
#ifdef FLUSH_TO_ZERO
    if (fpclassify(probability) == FP_SUBNORMAL) return 0;
#endif
    return probability;
}

/* Adds one query's share to dq, dk and dv. */
static void query_backward(const secant_call *call, int64_t query, real log_sum_exp) {
    const attention_variant variant = variant_of(call);
    const int64_t D = call->in[0].shape[2];
    const real scale = 1 / sqrt((real)D);
    const real *q = (const real *)call->in[0].data + query * D;
    const real *y = (const real *)call->out[0].data + query * D;
    const real *dy = (const real *)call->dout[0].data + query * D;
    real *dq = (real *)call->din[0].data + query * D;

    const real delta = variant == attention_delta_missing ? 0 : dot(dy, y, D);
    const real dq_scale = variant == attention_dq_unscaled ? 1 : scale;
    const key_range keys = visible_keys(call, query);
    for (int64_t key = keys.first; key < keys.end; key++) {
        const real *k = (const real *)call->in[1].data + key * D;
        const real *v = (const real *)call->in[2].data + key * D;
        real *dk = (real *)call->din[1].data + key * D;
        real *dv = (real *)call->din[2].data + key * D;

        const real probability = flushed(exp(dot(q, k, D) * scale - log_sum_exp));
        const real dscore = probability * (dot(dy, v, D) - delta);
        for (int64_t d = 0; d < D; d++) {
            if (variant == attention_dv_overwritten) dv[d] = 0;
            dq[d] += dscore * k[d] * dq_scale;
            dk[d] += dscore * q[d] * scale;
            dv[d] += probability * dy[d];
        }
    }
}

static int backward(const secant_call *call) {
    const int64_t queries = call->in[0].shape[0] * call->in[0].shape[1];
    const real *log_sum_exp = call->workspace;

    for (int input = 0; input < call->inputs; input++) set_to_zero(&call->din[input]);
    for (int64_t query = 0; query < queries; query++) query_backward(call, query, log_sum_exp[query]);
    return 0;
}

#define SIGNATURE "q[b,t,d], k[b,s,d], v[b,s,d] -> y[b,t,d]"
#define FUNCTIONS .forward = forward, .backward = backward, .workspace = workspace_size
#define CAUSAL OP("attention", SIGNATURE), FUNCTIONS, .attributes = "causal=1"

/* clang-format off */
SECANT_KERNELS(
    CORRECT(attention_flash, CAUSAL),
    FAULTY(attention_dq_unscaled, "q", "scale", CAUSAL),
    NEEDS_REFERENCE(attention_sees_ahead, "y", "formula", CAUSAL),
    FAULTY(attention_no_rescale, "y|q|k|v", "unknown", CAUSAL),
    FAULTY(attention_dv_overwritten, "v", "accumulation", CAUSAL),
    FAULTY(attention_delta_missing, "q|k", "formula|unknown", CAUSAL))
/* clang-format on */
