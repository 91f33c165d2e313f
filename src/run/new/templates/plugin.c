/* y = weight tanh(x), with one weight for each column.
 *
 * Put your own code in the three functions, and your own tensors in the signature at the end. secant-kernel(3)
 * describes the interface. */
#include <secant/kernel.h>
#include <tgmath.h>

/* Computes the outputs. The tensors are contiguous, and come in the order of the signature. */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const float *x = (const float *)call->in[0].data;      /* [N,D] */
    const float *weight = (const float *)call->in[1].data; /* [D] */
    float *y = (float *)call->out[0].data;                 /* [N,D] */

    for (int64_t n = 0; n < N; n++)
        for (int64_t d = 0; d < D; d++) y[n * D + d] = weight[d] * tanhf(x[n * D + d]);
    return 0;
}

/* Overwrites the gradient of each input, given that of each output. */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const float *x = (const float *)call->in[0].data;      /* [N,D] */
    const float *weight = (const float *)call->in[1].data; /* [D] */
    const float *dy = (const float *)call->dout[0].data;   /* [N,D] */
    float *dx = (float *)call->din[0].data;                /* [N,D] */
    float *dweight = (float *)call->din[1].data;           /* [D] */

    for (int64_t d = 0; d < D; d++) dweight[d] = 0;

    for (int64_t n = 0; n < N; n++) {
        for (int64_t d = 0; d < D; d++) {
            const float t = tanhf(x[n * D + d]);
            dx[n * D + d] = dy[n * D + d] * weight[d] * (1 - t * t);
            dweight[d] += dy[n * D + d] * t;
        }
    }
    return 0;
}

/* The forward pass again, as plainly as possible. Without it, only the gradient can be checked.
 *
 * It is compiled twice. With `real` as double it is `reference`, to which the outputs are held. With `real` as float it
 * is `reference_f32`, which shows how much the formula rounds. <tgmath.h> makes tanh and its like follow `real`.
 *
 * Gradients are checked by finite differences. In 16 bits those are coarse, so set `.reference_backward` too. */
SECANT_REFERENCE(reference, {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = (const real *)call->in[0].data;      /* [N,D] */
    const real *weight = (const real *)call->in[1].data; /* [D] */
    real *y = (real *)call->out[0].data;                 /* [N,D] */

    for (int64_t n = 0; n < N; n++)
        for (int64_t d = 0; d < D; d++) y[n * D + d] = weight[d] * tanh(x[n * D + d]);
    return 0;
})

SECANT_KERNELS({
    .name = "NAME",
    .signature = "x[n,d], weight[d] -> y[n,d]",
    .dtype = SECANT_F32,
    .forward = forward,
    .backward = backward,
    .reference = reference,
    .reference_f32 = reference_f32,
})
