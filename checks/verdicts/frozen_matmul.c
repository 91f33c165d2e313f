/* c[M,N] = a[M,K] b[K,N], as the built-in op, but with no gradient for b. */
#include "../zoo/zoo.h"

static int forward(const secant_call *call) {
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[1];
    const float *a = call->in[0].data;
    const float *b = call->in[1].data;
    float *c = call->out[0].data;

    set_to_zero(&call->out[0]);
    for (int64_t m = 0; m < M; m++)
        for (int64_t k = 0; k < K; k++)
            for (int64_t n = 0; n < N; n++) c[m * N + n] += a[m * K + k] * b[k * N + n];
    return 0;
}

static int backward(const secant_call *call) {
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[1];
    const float *b = call->in[1].data;
    const float *dc = call->dout[0].data;
    float *da = call->din[0].data;

    set_to_zero(&call->din[0]);
    for (int64_t m = 0; m < M; m++)
        for (int64_t k = 0; k < K; k++)
            for (int64_t n = 0; n < N; n++) da[m * K + k] += dc[m * N + n] * b[k * N + n];
    return 0;
}

SECANT_KERNELS({
    .name = "frozen_matmul",
    .op = "matmul",
    .signature = "a[m,k], b[k,n]:const -> c[m,n]",
    .dtype = SECANT_F32,
    .forward = forward,
    .backward = backward,
})
