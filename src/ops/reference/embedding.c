/* y[n] = weight[ids[n]] */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->out[0].shape[0];
    const int64_t E = call->out[0].shape[1];
    const int32_t *ids = call->in[0].data; /* [N] */
    const real *weight = call->in[1].data; /* [V,E] */
    real *y = call->out[0].data;           /* [N,E] */

    for (int64_t n = 0; n < N; n++)
        for (int64_t e = 0; e < E; e++) y[n * E + e] = weight[ids[n] * E + e];
    return 0;
}

/* dweight[v] is the sum of dy[n] over all n with ids[n] = v. */
static int backward(const secant_call *call) {
    const int64_t N = call->out[0].shape[0];
    const int64_t E = call->out[0].shape[1];
    const int32_t *ids = call->in[0].data; /* [N] */
    const real *dy = call->dout[0].data;   /* [N,E] */
    real *dweight = call->din[1].data;     /* [V,E] */

    clear(&call->din[1]);
    for (int64_t n = 0; n < N; n++)
        for (int64_t e = 0; e < E; e++) dweight[ids[n] * E + e] += dy[n * E + e];
    return 0;
}

/* secant new: end copy */

OP(embedding, "ids[n]<v, weight[v,e] -> y[n,e]", .forward = forward, .backward = backward);
