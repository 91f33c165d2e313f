/* y = weight (x - mean) / sqrt(variance + eps) + bias, with the mean and the variance of each row of x. */
#include "ops/reference/moments.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real eps = (real)secant_attr(call, "eps");
    const real *x = call->in[0].data;      /* [N,D] */
    const real *weight = call->in[1].data; /* [D] */
    const real *bias = call->in[2].data;   /* [D] */
    real *y = call->out[0].data;           /* [N,D] */

    for (int64_t n = 0; n < N; n++) {
        const real mean = mean_of(&x[n * D], D, 1);
        const real inverse_std = inverse_std_of(&x[n * D], D, 1, mean, eps);

        for (int64_t d = 0; d < D; d++) {
            const real u = may_round((x[n * D + d] - mean) * inverse_std);
            y[n * D + d] = weight[d] * u + bias[d];
        }
    }
    return 0;
}

/* With u = (x - mean) inverse_std and du = weight dy, along each row:
 *
 *     dx = inverse_std (du - mean(du) - u mean(du u))
 */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real eps = (real)secant_attr(call, "eps");
    const real *x = call->in[0].data;      /* [N,D] */
    const real *weight = call->in[1].data; /* [D] */
    const real *dy = call->dout[0].data;   /* [N,D] */
    real *dx = call->din[0].data;          /* [N,D] */
    real *dweight = call->din[1].data;     /* [D] */
    real *dbias = call->din[2].data;       /* [D] */

    clear(&call->din[1]);
    clear(&call->din[2]);

    for (int64_t n = 0; n < N; n++) {
        const real mean = mean_of(&x[n * D], D, 1);
        const real inverse_std = inverse_std_of(&x[n * D], D, 1, mean, eps);

        real sum_du = 0;
        real sum_du_u = 0;
        for (int64_t d = 0; d < D; d++) {
            const real u = may_round((x[n * D + d] - mean) * inverse_std);
            const real du = weight[d] * dy[n * D + d];
            sum_du += du;
            sum_du_u += du * u;
            dweight[d] += dy[n * D + d] * u;
            dbias[d] += dy[n * D + d];
        }

        for (int64_t d = 0; d < D; d++) {
            const real u = (x[n * D + d] - mean) * inverse_std;
            const real du = may_round(weight[d] * dy[n * D + d]);
            dx[n * D + d] = inverse_std * (du - (sum_du + u * sum_du_u) / (real)D);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(layer_norm, "x[n,d], weight[d], bias[d] -> y[n,d]; eps=1e-5|0.01", .forward = forward, .backward = backward);
