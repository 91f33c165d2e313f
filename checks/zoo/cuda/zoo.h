/* The CUDA zoo, on which the emulator is tested. Each file is one plug-in, with correct and faulty variants of one kind
 * of kernel. A variant is a template argument, so each is compiled apart.
 *
 * A comment with an arrow, at the end of a line, lists the faults whose reports must name that line. */
#ifndef SEC_ZOO_CUDA_ZOO_H
#define SEC_ZOO_CUDA_ZOO_H

#include <secant/kernel.h>

enum { WARP = 32, THREADS = 128, WARPS = THREADS / WARP };

static const unsigned ALL_LANES = 0xFFFFFFFF;

/* Returns the number of pieces of a size that cover a count. */
static inline __host__ __device__ int pieces(int count, int size) {
    return (count + size - 1) / size;
}

template <typename element> static element *data_of(const secant_tensor &tensor) {
    return static_cast<element *>(tensor.data);
}

static inline int size_of(const secant_tensor &tensor, int axis) {
    return int(tensor.shape[axis]);
}

static inline cudaStream_t stream_of(const secant_call *call) {
    return static_cast<cudaStream_t>(call->stream);
}

/* Returns a descriptor on the device cuda, which a file's own function completes. */
static constexpr secant_kernel on_gpu(const char *name, secant_function forward) {
    secant_kernel kernel = {};
    kernel.name = name;
    kernel.dtype = SECANT_F32;
    kernel.forward = forward;
    kernel.device = "cuda";
    return kernel;
}

/* A kernel that must pass. Each file defines describe() and forward<>(). */
#define CORRECT(id) describe(id, on_gpu(#id, forward<id>))

/* A kernel that must fail with this diagnosis, and with these words in its message. tests/emu_zoo.t reads them from the
 * source, so they never reach the checker. */
#define FAULTY(id, diagnosis, words) CORRECT(id)

#endif
