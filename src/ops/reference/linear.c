/* y = x weight^T + bias */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t I = call->in[0].shape[1];
    const int64_t O = call->in[1].shape[0];
    const real *x = call->in[0].data;      /* [N,I] */
    const real *weight = call->in[1].data; /* [O,I] */
    const real *bias = call->in[2].data;   /* [O] */
    real *y = call->out[0].data;           /* [N,O] */

    for (int64_t n = 0; n < N; n++)
        for (int64_t o = 0; o < O; o++) y[n * O + o] = dot(&x[n * I], &weight[o * I], I) + bias[o];
    return 0;
}

/* dx = dy weight    dweight = dy^T x    dbias = sum_n dy[n] */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t I = call->in[0].shape[1];
    const int64_t O = call->in[1].shape[0];
    const real *x = call->in[0].data;      /* [N,I] */
    const real *weight = call->in[1].data; /* [O,I] */
    const real *dy = call->dout[0].data;   /* [N,O] */
    real *dx = call->din[0].data;          /* [N,I] */
    real *dweight = call->din[1].data;     /* [O,I] */
    real *dbias = call->din[2].data;       /* [O] */

    for (int input = 0; input < 3; input++) clear(&call->din[input]);

    for (int64_t n = 0; n < N; n++) {
        for (int64_t o = 0; o < O; o++) {
            add_scaled(&dx[n * I], dy[n * O + o], &weight[o * I], I);
            add_scaled(&dweight[o * I], dy[n * O + o], &x[n * I], I);
            dbias[o] += dy[n * O + o];
        }
    }
    return 0;
}

/* secant new: end copy */

OP(linear, "x[n,i], weight[o,i], bias[o] -> y[n,o]", .forward = forward, .backward = backward);
