/* Along each row:  y = exp(x) / sum exp(x) */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = call->in[0].data; /* [N,D] */
    real *y = call->out[0].data;      /* [N,D] */

    for (int64_t n = 0; n < N; n++) softmax(&y[n * D], &x[n * D], D);
    return 0;
}

/* Along each row:  dx = y (dy - dy . y) */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *y = call->out[0].data;   /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */

    for (int64_t n = 0; n < N; n++) {
        const real dy_dot_y = may_round(dot(&dy[n * D], &y[n * D], D));
        for (int64_t d = 0; d < D; d++) dx[n * D + d] = y[n * D + d] * (dy[n * D + d] - dy_dot_y);
    }
    return 0;
}

/* secant new: end copy */

OP(softmax, "x[n,d] -> y[n,d]", .forward = forward, .backward = backward, TRAITS(.takes_logits = true));
