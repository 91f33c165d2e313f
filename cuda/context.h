/* The state of an open GPU device, and of its streams. */
#ifndef SEC_CUDA_CONTEXT_H
#define SEC_CUDA_CONTEXT_H

#include <cuda_runtime.h>
#include <secant/kernel.h>

#include <memory>
#include <vector>

extern "C" {
#include "device/backend.h"
}

struct cublasContext;

namespace gpu {

/* The optimisations of our LSTM, each on top of those before it. SECANT_CUDA_RECIPE=N keeps the first N, so that the
 * benchmark can time what each one gains. */
enum recipe_step {
    COMBINED_GATES = 1, /* the four gates are one product */
    SEPARATE_STREAMS,   /* the product with the input runs beside the recurrent one */
    FUSED_POINTWISE,    /* the pointwise work of a time step is one kernel */
    TRANSPOSED_WEIGHTS, /* the weights are transposed once a call */
    COMBINED_STEPS,     /* the products with the input are combined over a span of time steps */
    WAVEFRONT,          /* layers overlap */
    GRAPH_REPLAY,       /* a pass is replayed as one CUDA graph */
    WHOLE_RECIPE = GRAPH_REPLAY,
};

enum {
    MAX_LSTM_LAYERS = 4,                        /* in one call of a fused stack */
    MAX_BLAS_STREAMS = 1 + 2 * MAX_LSTM_LAYERS, /* the device's own stream, and two for each layer */
};

/* A stream with a cuBLAS handle and workspace of its own, which keeps concurrent products repeatable. */
struct blas_stream {
    cudaStream_t stream = nullptr;
    cudaEvent_t event = nullptr; /* for other streams to wait for this one */
    cublasContext *handle = nullptr;
    void *workspace = nullptr;
    bool has_bf16_products = false;
};

/* What other files keep with a device, and define. */
struct cudnn_session;
struct peer_buffer;
struct sum_group;

/* An open device. A GPU that is named twice has two of these. */
struct context {
    sec_device *device;
    int index;  /* CUDA's number for the GPU */
    bool tf32;  /* f32 products may use TF32 */
    int recipe; /* the last recipe_step in use, or 0 */

    /* The `user` of each kernel points to this context. */
    std::vector<secant_kernel> own_kernels;
    std::vector<secant_kernel> cudnn_kernels;

    blas_stream blas_streams[MAX_BLAS_STREAMS]; /* number 0 borrows the device's stream */
    std::shared_ptr<cudnn_session> cudnn;       /* only on a cudnn device */
    std::shared_ptr<peer_buffer> incoming;      /* for sums by peer copies, made at its first use */
    std::shared_ptr<sum_group> group;           /* the devices of the latest all-reduce, if there was one */
};

inline context &context_of(const sec_device *device) {
    return *static_cast<context *>(device->context);
}

/* Only for a call of one of the module's own kernels. */
inline context &context_of(const secant_call *call) {
    return *static_cast<context *>(call->user);
}

inline cudaStream_t stream_of(const secant_call *call) {
    return static_cast<cudaStream_t>(call->stream);
}

} // namespace gpu

struct sec_stream {
    gpu::context *gpu;
    cudaStream_t stream;
    cudaEvent_t event; /* for sums by peer copies */
};

#endif
