/* y = max(x, 0) */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data; /* [N,D] */
    real *y = call->out[0].data;      /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = x[i] < 0 ? 0 : x[i];
    return 0;
}

/* dx = dy where x > 0, and 0 elsewhere. */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;    /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */

    for (int64_t i = 0; i < count; i++) dx[i] = dy[i] * (real)(x[i] > 0);
    return 0;
}

/* secant new: end copy */

OP(relu, "x[n,d] -> y[n,d]", .forward = forward, .backward = backward);
