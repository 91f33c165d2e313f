/* The bundle's CUDA plug-in, which computes y = 3 x: a right kernel, and one for each way in which a call can go
 * wrong on a GPU. Each faulty kernel is named after the diagnosis that it must get. */
#include <math.h>
#include <secant/kernel.h>

enum { BLOCK_THREADS = 256, MORE_THREADS_THAN_ALLOWED = 2048 };

enum fault { NO_FAULT, WRITES_PAST_THE_END, WRITES_THROUGH_NULL, LAUNCHES_TOO_MANY_THREADS };

__global__ static void triple(const float *x, float *y, int64_t count, int64_t write_offset) {
    const int64_t i = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (i < count) y[i + write_offset] = 3 * x[i];
}

/* Enqueues to = 3 from. It does not ask for the launch's status, so Secant has to. */
static int enqueue(const secant_call *call, const secant_tensor *from, const secant_tensor *to, fault planted) {
    const int64_t count = secant_count(from);
    const unsigned blocks = (unsigned)((count + BLOCK_THREADS - 1) / BLOCK_THREADS);
    const unsigned threads = planted == LAUNCHES_TOO_MANY_THREADS ? MORE_THREADS_THAN_ALLOWED : BLOCK_THREADS;
    const float *x = (const float *)from->data;
    float *y = planted == WRITES_THROUGH_NULL ? NULL : (float *)to->data;
    const int64_t write_offset = planted == WRITES_PAST_THE_END ? 1 : 0;

    triple<<<blocks, threads, 0, (cudaStream_t)call->stream>>>(x, y, count, write_offset);
    return 0;
}

template <fault planted> static int forward(const secant_call *call) {
    return enqueue(call, call->in, call->out, planted);
}

static int backward(const secant_call *call) {
    return enqueue(call, call->dout, call->din, NO_FAULT);
}

#define KERNEL(title, planted)                                                                                         \
    {                                                                                                                  \
        .name = (title), .signature = "x[n] -> y[n]", .dtype = SECANT_F32, .forward = forward<planted>,                \
        .backward = backward, .device = "cuda"                                                                         \
    }

SECANT_KERNELS(KERNEL("overrun", WRITES_PAST_THE_END), KERNEL("crash", WRITES_THROUGH_NULL),
               KERNEL("error", LAUNCHES_TOO_MANY_THREADS), KERNEL("right", NO_FAULT))
