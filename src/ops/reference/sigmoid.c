/* y = 1 / (1 + exp(-x)) */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data; /* [N,D] */
    real *y = call->out[0].data;      /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = sigmoid(x[i]);
    return 0;
}

/* dx = dy y (1 - y) */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;    /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */

    for (int64_t i = 0; i < count; i++) {
        const real y = sigmoid(x[i]);
        dx[i] = dy[i] * (y * (1 - y));
    }
    return 0;
}

/* secant new: end copy */

OP(sigmoid, "x[n,d] -> y[n,d]", .forward = forward, .backward = backward);
