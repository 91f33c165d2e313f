/* y = x sigmoid(x) */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data; /* [N,D] */
    real *y = call->out[0].data;      /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = x[i] * sigmoid(x[i]);
    return 0;
}

/* With s = sigmoid(x):  dx = dy (s + x s (1 - s)) */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;    /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */

    for (int64_t i = 0; i < count; i++) {
        const real s = sigmoid(x[i]);
        dx[i] = dy[i] * (s + x[i] * s * (1 - s));
    }
    return 0;
}

/* secant new: end copy */

OP(silu, "x[n,d] -> y[n,d]", .forward = forward, .backward = backward);
