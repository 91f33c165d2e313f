/* y[n] = x[n] + gain[n] z[n]
 *
 * Training joins kernels with it. The gain is a constant, and has no gradient. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = call->in[0].data;    /* [N,D] */
    const real *z = call->in[1].data;    /* [N,D] */
    const real *gain = call->in[2].data; /* [N] */
    real *y = call->out[0].data;         /* [N,D] */

    for (int64_t n = 0; n < N; n++)
        for (int64_t d = 0; d < D; d++) y[n * D + d] = x[n * D + d] + gain[n] * z[n * D + d];
    return 0;
}

/* dx = dy    dz[n] = gain[n] dy[n] */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *gain = call->in[2].data; /* [N] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */
    real *dz = call->din[1].data;        /* [N,D] */

    for (int64_t n = 0; n < N; n++) {
        for (int64_t d = 0; d < D; d++) {
            dx[n * D + d] = dy[n * D + d];
            dz[n * D + d] = gain[n] * dy[n * D + d];
        }
    }
    return 0;
}

/* secant new: end copy */

OP(add_rows, "x[n,d], z[n,d], gain[n]:const -> y[n,d]", .forward = forward, .backward = backward);
