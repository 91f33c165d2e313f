/* A stand-in for cuBLAS's products, through the host's CBLAS. */
#include "sim.h"

#include <algorithm>
#include <cublas_v2.h>
#include <gsl/gsl_cblas.h>

struct cublasContext {
    int gpu;
    cudaStream_t stream;
    void *workspace;
};

using namespace sim;

static cublasStatus_t broken(const char *rule) { return refuse(cudaSuccess, rule), CUBLAS_STATUS_INVALID_VALUE; }

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    if (is_capturing()) return broken("cublasCreate during a capture");
    return *handle = new cublasContext{current, nullptr, nullptr}, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }
const char *cublasGetStatusString(cublasStatus_t) { return "a rule of cuBLAS was broken"; }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    return *handle = {handle->gpu, stream, nullptr}, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    if (owner(workspace, bytes) != handle->gpu || uintptr_t(workspace) % 256) return broken("a bad cuBLAS workspace");
    return handle->workspace = workspace, CUBLAS_STATUS_SUCCESS;
}

template <class T, class F>
static cublasStatus_t gemm(F product, cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                           int n, int k, T alpha, const T *a, int lda, const T *b, int ldb, T beta, T *c, int ldc) {
    const auto fits = [&](const T *x, bool transposed, int rows, int columns, int stride) {
        if (transposed) std::swap(rows, columns);
        return stride >= std::max(rows, 1) &&
               owner(x, (size_t(columns - 1) * stride + rows) * sizeof(T)) == handle->gpu;
    };
    if (handle->gpu != current || gpu_of(handle->stream) != current)
        return broken("a cuBLAS handle is used on another GPU");
    if (is_capturing() && !handle->workspace) return broken("a captured product has no workspace of its own");
    if (!fits(a, op_a, m, k, lda) || !fits(b, op_b, k, n, ldb) || !fits(c, false, m, n, ldc))
        return broken("a product's matrix is not within an allocation of its GPU");
    const cudaError_t status = enqueue(handle->stream, 1U << current, [=] {
        product(CblasColMajor, op_a ? CblasTrans : CblasNoTrans, op_b ? CblasTrans : CblasNoTrans, m, n, k, alpha, a,
                lda, b, ldb, beta, c, ldc);
    });
    return status ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                              int k, const float *alpha, const float *A, int lda, const float *B, int ldb,
                              const float *beta, float *C, int ldc) {
    return gemm(cblas_sgemm, handle, transa, transb, m, n, k, *alpha, A, lda, B, ldb, *beta, C, ldc);
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                              int k, const double *alpha, const double *A, int lda, const double *B, int ldb,
                              const double *beta, double *C, int ldc) {
    return gemm(cblas_dgemm, handle, transa, transb, m, n, k, *alpha, A, lda, B, ldb, *beta, C, ldc);
}
