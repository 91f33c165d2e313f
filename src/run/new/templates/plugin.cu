/* y = x * sigmoid(x). The tensors lie on the GPU, and forward and backward only enqueue on the call's stream. */
#include <math.h>
#include <secant/kernel.h>

enum { THREADS = 256 };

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

static unsigned blocks(const secant_call *c) { return (unsigned)((secant_count(c->in) + THREADS - 1) / THREADS); }

static int forward(const secant_call *c) {
    forward_kernel<<<blocks(c), THREADS, 0, (cudaStream_t)c->stream>>>((const float *)c->in[0].data,
                                                                       (float *)c->out[0].data, secant_count(c->in));
    return cudaGetLastError();
}

static int backward(const secant_call *c) {
    backward_kernel<<<blocks(c), THREADS, 0, (cudaStream_t)c->stream>>>(
        (const float *)c->in[0].data, (const float *)c->dout[0].data, (float *)c->din[0].data, secant_count(c->in));
    return cudaGetLastError();
}

/* The forward pass in float64, on the host. With none, only the gradient can be checked. */
static int reference(const secant_call *c) {
    const double *x = (const double *)c->in[0].data;
    double *y = (double *)c->out[0].data;
    for (int64_t i = 0; i < secant_count(c->in); i++) y[i] = x[i] / (1 + exp(-x[i]));
    return 0;
}

SECANT_KERNELS({.name = "NAME",
                .signature = "x[n,d] -> y[n,d]",
                .dtype = SECANT_F32,
                .forward = forward,
                .backward = backward,
                .reference = reference,
                .device = "cuda"})
