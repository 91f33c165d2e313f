/* What the files of the GPU module share. A failure is thrown, and becomes a status where it would leave the module. */
#ifndef SEC_CUDA_GPU_H
#define SEC_CUDA_GPU_H

#include <cuda_runtime.h>
#include <secant/kernel.h>

#include <memory>
#include <string>
#include <vector>

extern "C" {
#include "core/status.h"
#include "device/backend.h"
}

struct cublasContext;

namespace gpu {

struct failure {
    int status;
    std::string message;
};

[[noreturn]] void fail(int status, const char *format, ...) SEC_PRINTF(2);

/* The status of the exception in flight, with its message set. */
int caught();

/* What a launch has left in a plug-in's own CUDA runtime, or NULL. */
const char *plugin_error();

/* A fault is sticky, and makes a library's call fail in its own words; this throws the fault instead. */
void check_for_fault();

template <class F> int guarded(const F &work) {
    try {
        work();
        return 0;
    } catch (...) {
        return caught();
    }
}

/* Each library overloads `check` for its status. `call` is the call's source text. */
void check(cudaError_t status, const char *call);
std::string name_of(const char *call);
#define CHECK(call) check(call, #call)

/* For clean-up, where nobody is left to tell: a failure that matters is sticky, and shows at the next call. */
template <class S> void ignore(S) {}

/* The steps of the LSTM's recipe. SECANT_CUDA_RECIPE=N keeps the first N, for the benchmark. */
enum step { ONE_PRODUCT = 1, STREAMS, FUSED_POINTWISE, TRANSPOSED, OVER_TIME, WAVEFRONT, GRAPH };

enum { MOST_LAYERS = 4 };

/* A stream with a cuBLAS handle and workspace of its own, which keeps concurrent products repeatable. */
struct lane {
    cudaStream_t stream = nullptr;
    cudaEvent_t event = nullptr;
    cublasContext *blas = nullptr;
    void *workspace = nullptr;
};

/* State that one file keeps with a device. */
struct attachment {
    virtual ~attachment() = default;
};

/* An open device. A GPU that is named twice has two. */
struct context {
    sec_device *device;
    int index;
    bool tf32;
    int recipe;
    std::vector<secant_kernel> own, cudnn; /* their `user` is this */
    lane lanes[1 + 2 * MOST_LAYERS];       /* the first borrows the device's stream */
    std::shared_ptr<attachment> handle, scratch;
    std::shared_ptr<struct collective> sums;
};

inline context &context_of(const sec_device *device) { return *static_cast<context *>(device->context); }
inline context &context_of(const secant_call *c) { return *static_cast<context *>(c->user); }
inline cudaStream_t stream_of(const secant_call *c) { return static_cast<cudaStream_t>(c->stream); }

/* runtime.cu */
extern const sec_runtime runtime;
void *allocate(const context &gpu, size_t bytes);
void copy(cudaStream_t stream, void *to, const void *from, size_t bytes);
void clear(cudaStream_t stream, void *data, size_t bytes, int byte = 0);

/* all_reduce.cu. The second waits for a stream that may stand behind a collective, which can fail and never end. */
void all_reduce(const sec_share *shares, int devices, secant_dtype dtype, int64_t count);
void watch(collective &sums, cudaStream_t stream);

/* Cuts aligned parts off a workspace, or with none only adds up their sizes. */
struct carver {
    char *base;
    size_t bytes = 0;
    explicit carver(const secant_call *c) : base(static_cast<char *>(c->workspace)) {}
    template <class T> T *take(int64_t count) {
        const size_t at = bytes;
        bytes += (static_cast<size_t>(count) * sizeof(T) + 255) / 256 * 256;
        return base ? reinterpret_cast<T *>(base + at) : nullptr;
    }
};

} // namespace gpu

struct sec_stream {
    gpu::context *gpu;
    cudaStream_t stream;
    cudaEvent_t event; /* for sums by peer copies */
};

#endif
