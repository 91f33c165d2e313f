/* loss[n] = sum_d (x[n,d] - target[n,d])^2 */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = call->in[0].data;      /* [N,D] */
    const real *target = call->in[1].data; /* [N,D] */
    real *loss = call->out[0].data;        /* [N] */

    clear(&call->out[0]);
    for (int64_t n = 0; n < N; n++) {
        for (int64_t d = 0; d < D; d++) {
            const real error = x[n * D + d] - target[n * D + d];
            loss[n] += error * error;
        }
    }
    return 0;
}

/* dx[n] = 2 dloss[n] (x[n] - target[n])    dtarget = -dx */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = call->in[0].data;       /* [N,D] */
    const real *target = call->in[1].data;  /* [N,D] */
    const real *dloss = call->dout[0].data; /* [N] */
    real *dx = call->din[0].data;           /* [N,D] */
    real *dtarget = call->din[1].data;      /* [N,D] */

    for (int64_t n = 0; n < N; n++) {
        for (int64_t d = 0; d < D; d++) {
            const real error = x[n * D + d] - target[n * D + d];
            dx[n * D + d] = 2 * dloss[n] * error;
            dtarget[n * D + d] = -dx[n * D + d];
        }
    }
    return 0;
}

/* secant new: end copy */

OP(squared_error, "x[n,d], target[n,d] -> loss[n]", .forward = forward, .backward = backward);
