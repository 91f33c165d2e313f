/* Along each row:  y = x - log sum exp(x) */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = call->in[0].data; /* [N,D] */
    real *y = call->out[0].data;      /* [N,D] */

    for (int64_t n = 0; n < N; n++) {
        const log_sum_terms terms = log_sum_exp(&x[n * D], D);
        for (int64_t d = 0; d < D; d++) y[n * D + d] = x[n * D + d] - terms.max - terms.log_sum;
    }
    return 0;
}

/* Along each row:  dx = dy - exp(y) sum dy */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *y = call->out[0].data;   /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */

    for (int64_t n = 0; n < N; n++) {
        real sum_dy = 0;
        for (int64_t d = 0; d < D; d++) sum_dy += dy[n * D + d];

        for (int64_t d = 0; d < D; d++) {
            const real p = may_round(exp(y[n * D + d]));
            dx[n * D + d] = dy[n * D + d] - p * sum_dy;
        }
    }
    return 0;
}

/* secant new: end copy */

OP(log_softmax, "x[n,d] -> y[n,d]", .forward = forward, .backward = backward, TRAITS(.takes_logits = true));
