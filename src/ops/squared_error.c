/* loss[n] = sum_d (x[n,d] - target[n,d])^2 */
#include "ops/real.h"

static int forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *x = c->in[0].data, *target = c->in[1].data;
    real *loss = c->out[0].data;
    clear(&c->out[0]);
    for (int64_t n = 0; n < N; n++)
        for (int64_t i = n * D; i < (n + 1) * D; i++) loss[n] += (x[i] - target[i]) * (x[i] - target[i]);
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *x = c->in[0].data, *target = c->in[1].data, *dloss = c->dout[0].data;
    real *dx = c->din[0].data, *dtarget = c->din[1].data;
    for (int64_t n = 0; n < N; n++)
        for (int64_t i = n * D; i < (n + 1) * D; i++) dtarget[i] = -(dx[i] = 2 * dloss[n] * (x[i] - target[i]));
    return 0;
}

OP(squared_error, "x[n,d], target[n,d] -> loss[n]", .forward = forward, .backward = backward);
