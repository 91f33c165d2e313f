/* Along each row:  y = weight x / sqrt(mean(x^2) + eps)
 *
 * That is layer norm about a centre of 0 instead of the mean, and with no bias. */
#include "ops/reference/moments.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real eps = (real)secant_attr(call, "eps");
    const real *x = call->in[0].data;      /* [N,D] */
    const real *weight = call->in[1].data; /* [D] */
    real *y = call->out[0].data;           /* [N,D] */

    for (int64_t n = 0; n < N; n++) {
        const real inverse_rms = inverse_std_of(&x[n * D], D, 1, 0, eps);

        for (int64_t d = 0; d < D; d++) {
            const real u = may_round(x[n * D + d] * inverse_rms);
            y[n * D + d] = weight[d] * u + 0; /* adding 0 turns -0 into 0 */
        }
    }
    return 0;
}

/* With u = x inverse_rms and du = weight dy, along each row:  dx = inverse_rms (du - u mean(du u)) */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real eps = (real)secant_attr(call, "eps");
    const real *x = call->in[0].data;      /* [N,D] */
    const real *weight = call->in[1].data; /* [D] */
    const real *dy = call->dout[0].data;   /* [N,D] */
    real *dx = call->din[0].data;          /* [N,D] */
    real *dweight = call->din[1].data;     /* [D] */

    clear(&call->din[1]);

    for (int64_t n = 0; n < N; n++) {
        const real inverse_rms = inverse_std_of(&x[n * D], D, 1, 0, eps);

        real sum_du_u = 0;
        for (int64_t d = 0; d < D; d++) {
            const real u = may_round(x[n * D + d] * inverse_rms);
            const real du = weight[d] * dy[n * D + d];
            sum_du_u += du * u;
            dweight[d] += dy[n * D + d] * u;
        }

        for (int64_t d = 0; d < D; d++) {
            const real u = x[n * D + d] * inverse_rms;
            const real du = may_round(weight[d] * dy[n * D + d]);
            const real projection = (u * sum_du_u + 0) / (real)D; /* adding 0 turns -0 into 0 */
            dx[n * D + d] = inverse_rms * (du - projection);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(rms_norm, "x[n,d], weight[d] -> y[n,d]; eps=1e-5|0.01", .forward = forward, .backward = backward);
