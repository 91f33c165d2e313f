#include "cuda/product.h"

#include "cuda/library.h"

#include <climits>
#include <cublas_v2.h>

namespace gpu {
namespace {

enum { WORKSPACE_BYTES = 32 << 20 }; /* what cuBLAS asks for on Hopper */

struct cublas_api : library {
    cublas_api() : library("cuBLAS", "libcublas.so.", CUBLAS_VER_MAJOR) {}
    SEC_FUNCTION(cublasCreate_v2);
    SEC_FUNCTION(cublasDestroy_v2);
    SEC_FUNCTION(cublasSetStream_v2);
    SEC_FUNCTION(cublasSetWorkspace_v2);
    SEC_FUNCTION(cublasSetMathMode);
    SEC_FUNCTION(cublasGetStatusString);
    SEC_FUNCTION(cublasSgemm_v2);
    SEC_FUNCTION(cublasDgemm_v2);
};

const cublas_api &cublas() {
    static const cublas_api api;
    return api;
}

auto gemm(float) { return cublas().cublasSgemm_v2; }
auto gemm(double) { return cublas().cublasDgemm_v2; }

int narrow(int64_t size) {
    if (size > INT_MAX) fail(SEC_UNSUPPORTED, "cuBLAS takes no dimension of 2^31 or more");
    return int(size);
}

} // namespace

static void check(cublasStatus_t status, const char *call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    check_for_fault();
    if (status == CUBLAS_STATUS_ALLOC_FAILED) check(cudaErrorMemoryAllocation, call);
    fail(SEC_FAILED, "%s failed: %s", name_of(call).c_str(), cublas().cublasGetStatusString(status));
}

/* Setting the stream resets the workspace, so that comes second. */
lane &lane_of(const secant_call *c, int index) {
    context &gpu = context_of(c);
    lane &l = gpu.lanes[index];
    if (l.workspace) return l;
    if (index == 0) l.stream = stream_of(c);
    if (!l.stream) CHECK(cudaStreamCreateWithFlags(&l.stream, cudaStreamNonBlocking));
    if (!l.event) CHECK(cudaEventCreateWithFlags(&l.event, cudaEventDisableTiming));
    if (!l.blas) CHECK(cublas().cublasCreate_v2(&l.blas));
    CHECK(cublas().cublasSetMathMode(l.blas, gpu.tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
    CHECK(cublas().cublasSetStream_v2(l.blas, l.stream));
    l.workspace = allocate(gpu, WORKSPACE_BYTES);
    CHECK(cublas().cublasSetWorkspace_v2(l.blas, l.workspace, WORKSPACE_BYTES));
    return l;
}

void close_lanes(context &gpu) {
    for (lane &l : gpu.lanes) {
        if (l.blas) ignore(cublas().cublasDestroy_v2(l.blas));
        if (l.workspace) ignore(cudaFree(l.workspace));
        if (l.event) ignore(cudaEventDestroy(l.event));
        if (l.stream && &l != gpu.lanes) ignore(cudaStreamDestroy(l.stream));
    }
}

void follow(const lane &follower, const lane &leader) {
    if (&follower == &leader) return;
    CHECK(cudaEventRecord(leader.event, leader.stream));
    CHECK(cudaStreamWaitEvent(follower.stream, leader.event, 0));
}

/* cuBLAS is column-major, and so sees the transposes: c^T = b^T a^T. */
template <class real>
void multiply(const lane &on, int64_t m, int64_t n, int64_t k, matrix<real> a, matrix<real> b, real *c,
              int64_t c_stride, bool adds) {
    const real one = 1, kept = adds;
    check(gemm(one)(on.blas, b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                    narrow(n), narrow(m), narrow(k), &one, b.data, narrow(b.stride), a.data, narrow(a.stride), &kept, c,
                    narrow(c_stride)),
          "a product in cuBLAS");
}

template void multiply(const lane &, int64_t, int64_t, int64_t, matrix<float>, matrix<float>, float *, int64_t, bool);
template void multiply(const lane &, int64_t, int64_t, int64_t, matrix<double>, matrix<double>, double *, int64_t,
                       bool);

} // namespace gpu
