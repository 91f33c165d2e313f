/* The bundle's CUDA plug-in: a right kernel, and one for each fault that only a real GPU can show. */
#include <math.h>
#include <secant/kernel.h>

enum { THREADS = 256 };
enum fault { NONE, PAST_THE_END, WILD, TOO_MANY_THREADS };

__global__ static void scale(const float *x, float *y, int64_t count, int64_t shift) {
    const int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (i < count) y[i + shift] = 3 * x[i];
}

/* It does not ask for the launch's status, so Secant has to. */
template <fault planted> static int enqueue(const secant_call *c, const secant_tensor *from, const secant_tensor *to) {
    const int64_t count = secant_count(from), shift = planted == WILD ? 1LL << 32 : planted == PAST_THE_END;
    const unsigned blocks = (unsigned)((count + THREADS - 1) / THREADS),
                   threads = planted == TOO_MANY_THREADS ? 2048 : THREADS;
    scale<<<blocks, threads, 0, (cudaStream_t)c->stream>>>((const float *)from->data, (float *)to->data, count, shift);
    return 0;
}

template <fault planted> static int forward(const secant_call *c) { return enqueue<planted>(c, c->in, c->out); }
static int backward(const secant_call *c) { return enqueue<NONE>(c, c->dout, c->din); }

#define KERNEL(title, planted)                                                                                         \
    {                                                                                                                  \
        .name = (title), .signature = "x[n] -> y[n]", .dtype = SECANT_F32, .forward = forward<planted>,                \
        .backward = backward, .device = "cuda"                                                                         \
    }

SECANT_KERNELS(KERNEL("overrun", PAST_THE_END), KERNEL("crash", WILD), KERNEL("error", TOO_MANY_THREADS),
               KERNEL("right", NONE))
