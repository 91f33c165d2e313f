/* y = x weight^T + bias */
#include "ops/real.h"

static int forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], I = c->in[0].shape[1], O = c->in[1].shape[0];
    const real *x = c->in[0].data, *weight = c->in[1].data, *bias = c->in[2].data;
    real *y = c->out[0].data;
    for (int64_t n = 0; n < N; n++)
        for (int64_t o = 0; o < O; o++) y[n * O + o] = dot(&x[n * I], &weight[o * I], I) + bias[o];
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], I = c->in[0].shape[1], O = c->in[1].shape[0];
    const real *x = c->in[0].data, *weight = c->in[1].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data, *dweight = c->din[1].data, *dbias = c->din[2].data;
    for (int k = 0; k < 3; k++) clear(&c->din[k]);
    for (int64_t n = 0; n < N; n++)
        for (int64_t o = 0; o < O; o++) {
            add_scaled(&dx[n * I], dy[n * O + o], &weight[o * I], I);
            add_scaled(&dweight[o * I], dy[n * O + o], &x[n * I], I);
            dbias[o] += dy[n * O + o];
        }
    return 0;
}

OP(linear, "x[n,i], weight[o,i], bias[o] -> y[n,o]", .forward = forward, .backward = backward);
