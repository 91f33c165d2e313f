/* Attention with grouped heads, with or without lengths. grouped_attention.c describes it. */
#ifndef SEC_OPS_REFERENCE_GROUPED_HEADS_H
#define SEC_OPS_REFERENCE_GROUPED_HEADS_H

#include "ops/reference/attention_query.h"

/* secant new: begin copy */
/* The workspace holds the attention weights of one query, [S]. */
static inline size_t workspace_size(const secant_call *call) {
    const int64_t S = call->in[1].shape[2];
    return (size_t)S * sizeof(real);
}

/* Returns the keys that a query sees. `row` counts the queries of all sequences and heads, and `lengths` may be NULL.
 */
static inline seen_keys keys_of(const secant_call *call, const int32_t *lengths, int64_t row) {
    const int64_t H = call->in[0].shape[1];
    const int64_t T = call->in[0].shape[2];
    const int64_t D = call->in[0].shape[3];
    const int64_t G = call->in[1].shape[1];
    const int64_t S = call->in[1].shape[2];
    const real *k = call->in[1].data; /* [B,G,S,D] */
    const real *v = call->in[2].data; /* [B,G,S,D] */
    const int64_t window = (int64_t)secant_attr(call, "window");

    const int64_t b = row / T / H;
    const int64_t group = row / T % H / (H / G);
    const int64_t length = lengths ? lengths[b] : S;
    const int64_t position = row % T + (secant_attr(call, "from_end") != 0 ? length - T : 0);

    int64_t first = 0;
    int64_t end = length;
    if (window > 0 && position - window + 1 > first) first = position - window + 1;
    if (window > 0 && position + window < end) end = position + window;
    if (secant_attr(call, "causal") != 0 && position + 1 < end) end = position + 1;

    const int64_t start = ((b * G + group) * S + (first < end ? first : 0)) * D;
    const seen_keys keys = {.k = &k[start], .v = &v[start], .count = end - first, .D = D};
    return keys;
}

static inline int grouped_forward(const secant_call *call, const int32_t *lengths) {
    const int64_t D = call->in[0].shape[3];
    const real *q = call->in[0].data; /* [B,H,T,D] */
    real *y = call->out[0].data;      /* [B,H,T,D] */

    clear(&call->out[0]);
    for (int64_t row = 0; row < secant_count(&call->in[0]) / D; row++) {
        const seen_keys keys = keys_of(call, lengths, row);
        if (keys.count > 0) attend(&y[row * D], &q[row * D], keys, call->workspace);
    }
    return 0;
}

static inline int grouped_backward(const secant_call *call, const int32_t *lengths) {
    const int64_t D = call->in[0].shape[3];
    const real *q = call->in[0].data;    /* [B,H,T,D] */
    const real *k = call->in[1].data;    /* [B,G,S,D] */
    const real *y = call->out[0].data;   /* [B,H,T,D] */
    const real *dy = call->dout[0].data; /* [B,H,T,D] */
    real *dq = call->din[0].data;        /* [B,H,T,D] */
    real *dk = call->din[1].data;        /* [B,G,S,D] */
    real *dv = call->din[2].data;        /* [B,G,S,D] */

    for (int input = 0; input < 3; input++) clear(&call->din[input]);

    for (int64_t row = 0; row < secant_count(&call->in[0]) / D; row++) {
        const seen_keys keys = keys_of(call, lengths, row);
        if (keys.count <= 0) continue;

        const int64_t query = row * D;
        const int64_t key = keys.k - k;
        attend_backward(&dq[query], &dk[key], &dv[key], &dy[query], &y[query], &q[query], keys, call->workspace);
    }
    return 0;
}

/* secant new: end copy */

#endif
