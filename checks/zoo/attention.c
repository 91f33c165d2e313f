/* Causal attention in one pass over the keys, which keeps only each query's log-sum for backward. */
#include "zoo.h"

enum {
    attention_flash,
    attention_dq_unscaled,
    attention_sees_ahead,
    attention_no_rescale,
    attention_dv_overwritten,
    attention_delta_missing
};

static size_t workspace(const secant_call *c) { return (size_t)(c->in[0].shape[0] * c->in[0].shape[1]) * sizeof(real); }

static real dot(const real *a, const real *b, int64_t D) {
    real sum = 0;
    for (int64_t d = 0; d < D; d++) sum += a[d] * b[d];
    return sum;
}

static int64_t keys_seen(const secant_call *c, int64_t row) {
    const int64_t seen = row % c->in[0].shape[1] + 1 + (variant(c) == attention_sees_ahead);
    return seen < c->in[1].shape[1] ? seen : c->in[1].shape[1];
}

static int forward(const secant_call *c) {
    const int64_t T = c->in[0].shape[1], S = c->in[1].shape[1], D = c->in[0].shape[2];
    const real *q = c->in[0].data, *k = c->in[1].data, *v = c->in[2].data, scale = 1 / sqrt((real)D);
    real *y = c->out[0].data;
    clear(c->out);
    for (int64_t row = 0; row < c->in[0].shape[0] * T; row++, q += D, y += D) {
        real top = -INFINITY, sum = 0;
        for (int64_t key = row / T * S * D, end = key + keys_seen(c, row) * D; key < end; key += D) {
            const real score = dot(q, k + key, D) * scale, next = fmax(top, score), old = exp(top - next),
                       p = exp(score - next);
            for (int64_t d = 0; d < D; d++)
                y[d] = y[d] * (variant(c) == attention_no_rescale ? 1 : old) + p * v[key + d];
            sum = sum * old + p;
            top = next;
        }
        for (int64_t d = 0; d < D; d++) y[d] /= sum;
        ((real *)c->workspace)[row] = top + log(sum);
    }
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t T = c->in[0].shape[1], S = c->in[1].shape[1], D = c->in[0].shape[2], id = variant(c);
    const real *q = c->in[0].data, *k = c->in[1].data, *v = c->in[2].data, *y = c->out[0].data, *dy = c->dout[0].data;
    real *dq = c->din[0].data, *dk = c->din[1].data, *dv = c->din[2].data, scale = 1 / sqrt((real)D);
    for (int input = 0; input < 3; input++) clear(&c->din[input]);
    for (int64_t row = 0; row < c->in[0].shape[0] * T; row++, q += D, y += D, dy += D, dq += D) {
        const real delta = id == attention_delta_missing ? 0 : dot(dy, y, D);
        for (int64_t key = row / T * S * D, end = key + keys_seen(c, row) * D; key < end; key += D) {
            const real p = exp(dot(q, k + key, D) * scale - ((const real *)c->workspace)[row]),
                       ds = p * (dot(dy, v + key, D) - delta);
            for (int64_t d = 0; d < D; d++) {
                dq[d] += ds * k[key + d] * (id == attention_dq_unscaled ? 1 : scale);
                dk[key + d] += ds * q[d] * scale;
                dv[key + d] = (id == attention_dv_overwritten ? 0 : dv[key + d]) + p * dy[d];
            }
        }
    }
    return 0;
}

#define CAUSAL                                                                                                         \
    OP("attention", "q[b,t,d], k[b,s,d], v[b,s,d] -> y[b,t,d]"), .forward = forward, .backward = backward,             \
                                                                 .workspace = workspace, .attributes = "causal=1"

/* clang-format off */
SECANT_KERNELS(
    HONEST(attention_flash, CAUSAL),
    FAULTY(attention_dq_unscaled, "q", "scale", CAUSAL),
    WRONG_VALUES(attention_sees_ahead, "y", "unknown|timestep", CAUSAL),
    FAULTY(attention_no_rescale, "y|q|k|v", "unknown|timestep", CAUSAL),
    FAULTY(attention_dv_overwritten, "v", "accumulation", CAUSAL),
    FAULTY(attention_delta_missing, "q|k", "unknown", CAUSAL))
/* clang-format on */
