/* The tuned squared error:  loss[n] = sum_d (x[n,d] - target[n,d])^2, with x and target [N,D] */
#include "cpu/vector.h"

enum { IN_X, IN_TARGET };

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const real *x = call->in[IN_X].data;
    const real *target = call->in[IN_TARGET].data;
    real *loss = call->out[0].data;

    for (int64_t n = 0; n < N; n++) {
        const int64_t end = (n + 1) * D;
        vec sums = {0};
        for (int64_t i = n * D; i < end; i += SIMD_LANES) {
            const vec error = vec_load(x + i, end - i) - vec_load(target + i, end - i);
            sums += error * error;
        }
        loss[n] = vec_sum(sums);
    }
    return 0;
}

/* dx[n,d] = 2 dloss[n] (x[n,d] - target[n,d])     dtarget = -dx */
static int backward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const real *x = call->in[IN_X].data;
    const real *target = call->in[IN_TARGET].data;
    const real *dloss = call->dout[0].data;
    real *dx = call->din[IN_X].data;
    real *dtarget = call->din[IN_TARGET].data;

    for (int64_t n = 0; n < N; n++) {
        const real scale = 2 * dloss[n];
        const int64_t end = (n + 1) * D;
        for (int64_t i = n * D; i < end; i += SIMD_LANES) {
            const vec gradient = scale * (vec_load(x + i, end - i) - vec_load(target + i, end - i));
            vec_store(dx + i, gradient, end - i);
            vec_store(dtarget + i, -gradient, end - i);
        }
    }
    return 0;
}

DEFINE_KERNEL(squared_error, .forward = forward, .backward = backward);
