/* y = softmax(q k^T / sqrt(D)) v, for each of B heads with T queries and S keys.
 *
 * If `causal` is set, query t sees only the keys from 0 to t. */
#include "ops/reference/attention_query.h"

/* secant new: begin copy */
/* The workspace holds the attention weights of one query, [S]. */
static size_t workspace_size(const secant_call *call) {
    const int64_t S = call->in[1].shape[1];
    return (size_t)S * sizeof(real);
}

/* Returns how many keys query t sees. */
static int64_t visible_keys(const secant_call *call, int64_t t) {
    const int64_t S = call->in[1].shape[1];
    const bool causal = secant_attr(call, "causal") != 0;
    return causal && t < S ? t + 1 : S;
}

static int forward(const secant_call *call) {
    const int64_t B = call->in[0].shape[0];
    const int64_t T = call->in[0].shape[1];
    const int64_t S = call->in[1].shape[1];
    const int64_t D = call->in[0].shape[2];
    const real *q = call->in[0].data; /* [B,T,D] */
    const real *k = call->in[1].data; /* [B,S,D] */
    const real *v = call->in[2].data; /* [B,S,D] */
    real *y = call->out[0].data;      /* [B,T,D] */
    real *p = call->workspace;        /* [S] */

    clear(&call->out[0]);

    for (int64_t b = 0; b < B; b++) {
        for (int64_t t = 0; t < T; t++) {
            const int64_t query = (b * T + t) * D;
            const seen_keys keys = {.k = &k[b * S * D], .v = &v[b * S * D], .count = visible_keys(call, t), .D = D};
            attend(&y[query], &q[query], keys, p);
        }
    }
    return 0;
}

static int backward(const secant_call *call) {
    const int64_t B = call->in[0].shape[0];
    const int64_t T = call->in[0].shape[1];
    const int64_t S = call->in[1].shape[1];
    const int64_t D = call->in[0].shape[2];
    const real *q = call->in[0].data;    /* [B,T,D] */
    const real *k = call->in[1].data;    /* [B,S,D] */
    const real *v = call->in[2].data;    /* [B,S,D] */
    const real *y = call->out[0].data;   /* [B,T,D] */
    const real *dy = call->dout[0].data; /* [B,T,D] */
    real *dq = call->din[0].data;        /* [B,T,D] */
    real *dk = call->din[1].data;        /* [B,S,D] */
    real *dv = call->din[2].data;        /* [B,S,D] */
    real *p = call->workspace;           /* [S] */

    for (int input = 0; input < 3; input++) clear(&call->din[input]);

    for (int64_t b = 0; b < B; b++) {
        for (int64_t t = 0; t < T; t++) {
            const int64_t query = (b * T + t) * D;
            const int64_t key = b * S * D;
            const seen_keys keys = {.k = &k[key], .v = &v[key], .count = visible_keys(call, t), .D = D};
            attend_backward(&dq[query], &dk[key], &dv[key], &dy[query], &y[query], &q[query], keys, p);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(attention, "q[b,t,d], k[b,s,d], v[b,s,d] -> y[b,t,d]; causal=0|1", .forward = forward, .backward = backward,
   .workspace = workspace_size);
