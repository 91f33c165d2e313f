/* y = tanh(x) */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data; /* [N,D] */
    real *y = call->out[0].data;      /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = may_round_near_one(tanh(x[i]));
    return 0;
}

/* dx = dy (1 - y^2) */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;    /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */

    for (int64_t i = 0; i < count; i++) {
        const real y = may_round_near_one(tanh(x[i]));
        dx[i] = dy[i] * (1 - y * y);
    }
    return 0;
}

/* secant new: end copy */

OP(tanh, "x[n,d] -> y[n,d]", .forward = forward, .backward = backward);
