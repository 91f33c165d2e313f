/* Matrix products through cuBLAS, and the streams that they run on. */
#include "cuda/product.h"

#include "cuda/library.h"
#include "cuda/memory.h"

#include <climits>
#include <cublas_v2.h>
#include <type_traits>

namespace gpu {
namespace {

enum { WORKSPACE_BYTES = 32 << 20 }; /* what cuBLAS asks for on Hopper */

struct cublas_api : library {
    cublas_api() : library("cuBLAS", "libcublas.so.", CUBLAS_VER_MAJOR) {}

    LIBRARY_FUNCTION(cublasCreate_v2);
    LIBRARY_FUNCTION(cublasDestroy_v2);
    LIBRARY_FUNCTION(cublasSetStream_v2);
    LIBRARY_FUNCTION(cublasSetWorkspace_v2);
    LIBRARY_FUNCTION(cublasSetMathMode);
    LIBRARY_FUNCTION(cublasGetStatusString);
    LIBRARY_FUNCTION(cublasSgemm_v2);
    LIBRARY_FUNCTION(cublasDgemm_v2);

    /* In C++ the header overloads this name, so its type is written out. */
    using gemm_ex = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *,
                                   const void *, cudaDataType, int, const void *, cudaDataType, int, const void *,
                                   void *, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
    gemm_ex *cublasGemmEx = reinterpret_cast<gemm_ex *>(symbol("cublasGemmEx"));
};

const cublas_api &cublas() {
    static const cublas_api api;
    return api;
}

/* Like cublasSgemm, but it lets the tensor cores round the factors to bf16. The sums stay in f32. */
cublasStatus_t gemm_with_bf16_factors(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                      int n, int k, const float *alpha, const float *a, int a_stride, const float *b,
                                      int b_stride, const float *beta, float *c, int c_stride) {
    return cublas().cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, CUDA_R_32F, a_stride, b, CUDA_R_32F, b_stride,
                                 beta, c, CUDA_R_32F, c_stride, CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_GEMM_DEFAULT);
}

template <class real> auto gemm_for([[maybe_unused]] const blas_stream &blas) {
    if constexpr (std::is_same_v<real, float>)
        return blas.has_bf16_products ? gemm_with_bf16_factors : cublas().cublasSgemm_v2;
    else
        return cublas().cublasDgemm_v2;
}

int to_cublas_int(int64_t size) {
    if (size > INT_MAX) fail(SEC_UNSUPPORTED, "cuBLAS takes no dimension of 2^31 or more");
    return int(size);
}

template <class real> cublasOperation_t operation_on(const matrix_factor<real> &factor) {
    return factor.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

} // namespace

static void check(cublasStatus_t status, const char *call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;

    check_for_fault();
    if (status == CUBLAS_STATUS_ALLOC_FAILED) check(cudaErrorMemoryAllocation, call);
    fail(SEC_FAILED, "%s failed: %s", function_name(call).c_str(), cublas().cublasGetStatusString(status));
}

/* Makes whichever parts a BLAS stream lacks, so that it can be tried again after a failure. */
static void open_blas_stream(const context &gpu, blas_stream &blas) {
    if (!blas.stream) CHECK(cudaStreamCreateWithFlags(&blas.stream, cudaStreamNonBlocking));
    if (!blas.event) CHECK(cudaEventCreateWithFlags(&blas.event, cudaEventDisableTiming));
    if (!blas.handle) CHECK(cublas().cublasCreate_v2(&blas.handle));
    CHECK(cublas().cublasSetMathMode(blas.handle, gpu.tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
    blas.has_bf16_products = gpu.device->has_bf16_products;

    /* Setting the stream resets the workspace, so the workspace is set after it. */
    CHECK(cublas().cublasSetStream_v2(blas.handle, blas.stream));
    blas.workspace = allocate(gpu, WORKSPACE_BYTES);
    CHECK(cublas().cublasSetWorkspace_v2(blas.handle, blas.workspace, WORKSPACE_BYTES));
}

const blas_stream &blas_stream_of(const secant_call *call, int number) {
    context &gpu = context_of(call);
    blas_stream &blas = gpu.blas_streams[number];
    const bool is_open = blas.workspace != nullptr;
    if (is_open) return blas;

    if (number == MAIN_STREAM) blas.stream = stream_of(call);
    open_blas_stream(gpu, blas);
    return blas;
}

void close_blas_streams(context &gpu) {
    for (int number = 0; number < MAX_BLAS_STREAMS; number++) {
        const blas_stream &blas = gpu.blas_streams[number];
        if (blas.handle) ignore(cublas().cublasDestroy_v2(blas.handle));
        if (blas.workspace) ignore(cudaFree(blas.workspace));
        if (blas.event) ignore(cudaEventDestroy(blas.event));
        if (blas.stream && number != MAIN_STREAM) ignore(cudaStreamDestroy(blas.stream));
    }
}

void make_wait(const blas_stream &waiter, const blas_stream &awaited) {
    if (&waiter == &awaited) return;

    CHECK(cudaEventRecord(awaited.event, awaited.stream));
    CHECK(cudaStreamWaitEvent(waiter.stream, awaited.event, 0));
}

/* cuBLAS is column-major, and so sees the transposes: c^T = b^T a^T. */
template <class real>
void multiply(const blas_stream &blas, int64_t m, int64_t n, int64_t k, matrix_factor<real> a, matrix_factor<real> b,
              real *c, int64_t c_stride, write_mode mode) {
    const real alpha = 1;
    const real beta = mode == ACCUMULATE ? 1 : 0;
    const auto gemm = gemm_for<real>(blas);

    const cublasStatus_t status = gemm(blas.handle, operation_on(b), operation_on(a), to_cublas_int(n),
                                       to_cublas_int(m), to_cublas_int(k), &alpha, b.data, to_cublas_int(b.stride),
                                       a.data, to_cublas_int(a.stride), &beta, c, to_cublas_int(c_stride));
    check(status, "a product in cuBLAS");
}

template void multiply(const blas_stream &, int64_t, int64_t, int64_t, matrix_factor<float>, matrix_factor<float>,
                       float *, int64_t, write_mode);
template void multiply(const blas_stream &, int64_t, int64_t, int64_t, matrix_factor<double>, matrix_factor<double>,
                       double *, int64_t, write_mode);

} // namespace gpu
