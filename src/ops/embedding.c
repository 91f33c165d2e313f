/* y[n] = weight[ids[n]] */
#include "ops/real.h"

static int forward(const secant_call *c) {
    const int64_t N = c->out[0].shape[0], E = c->out[0].shape[1];
    const int32_t *ids = c->in[0].data;
    const real *weight = c->in[1].data;
    real *y = c->out[0].data;
    for (int64_t n = 0; n < N; n++)
        for (int64_t e = 0; e < E; e++) y[n * E + e] = weight[ids[n] * E + e];
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->out[0].shape[0], E = c->out[0].shape[1];
    const int32_t *ids = c->in[0].data;
    const real *dy = c->dout[0].data;
    real *dweight = c->din[1].data;
    clear(&c->din[1]);
    for (int64_t n = 0; n < N; n++)
        for (int64_t e = 0; e < E; e++) dweight[ids[n] * E + e] += dy[n * E + e];
    return 0;
}

OP(embedding, "ids[n]<v, weight[v,e] -> y[n,e]", .forward = forward, .backward = backward);
