/* y = x sigmoid(x)
 *
 * The tensors lie on the GPU, and forward and backward only enqueue work on the call's stream. Put your own code in the
 * functions, and your own tensors in the signature at the end. secant-kernel(3) describes the interface. */
#include <math.h>
#include <secant/kernel.h>

enum { THREADS = 256 }; /* in a block */

__global__ static void forward_kernel(const float *x, float *y, int64_t count) {
    const int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i < count) y[i] = x[i] / (1 + expf(-x[i]));
}

__global__ static void backward_kernel(const float *x, const float *dy, float *dx, int64_t count) {
    const int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= count) return;

    const float s = 1 / (1 + expf(-x[i]));
    dx[i] = dy[i] * (s + x[i] * s * (1 - s));
}

/* Returns the number of blocks that gives each element a thread. */
static unsigned blocks(int64_t count) {
    return (unsigned)((count + THREADS - 1) / THREADS);
}

/* Computes the outputs. The tensors are contiguous, and come in the order of the signature. */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const float *x = (const float *)call->in[0].data; /* [N,D] */
    float *y = (float *)call->out[0].data;            /* [N,D] */

    forward_kernel<<<blocks(count), THREADS, 0, (cudaStream_t)call->stream>>>(x, y, count);
    return cudaGetLastError();
}

/* Overwrites the gradient of each input, given that of each output. */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const float *x = (const float *)call->in[0].data;    /* [N,D] */
    const float *dy = (const float *)call->dout[0].data; /* [N,D] */
    float *dx = (float *)call->din[0].data;              /* [N,D] */

    backward_kernel<<<blocks(count), THREADS, 0, (cudaStream_t)call->stream>>>(x, dy, dx, count);
    return cudaGetLastError();
}

/* The forward pass again on the host, as plainly as possible. Without it, only the gradient can be checked.
 *
 * It is compiled twice. With `real` as double it is `reference`, to which the outputs are held. With `real` as float it
 * is `reference_f32`, which shows how much the formula rounds. */
SECANT_REFERENCE(reference, {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = (const real *)call->in[0].data; /* [N,D] */
    real *y = (real *)call->out[0].data;            /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = x[i] / (1 + exp(-x[i]));
    return 0;
})

SECANT_KERNELS({
    .name = "NAME",
    .signature = "x[n,d] -> y[n,d]",
    .dtype = SECANT_F32,
    .forward = forward,
    .backward = backward,
    .reference = reference,
    .device = "cuda",
    .reference_f32 = reference_f32,
})
