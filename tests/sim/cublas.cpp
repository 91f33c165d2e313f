/* A stand-in for cuBLAS's products, through the host's CBLAS. */
#include "address_space.h"
#include "device.h"
#include "streams.h"

#include <algorithm>
#include <cublas_v2.h>
#include <gsl/gsl_cblas.h>

struct cublasContext {
    int gpu;
    cudaStream_t stream;
    void *workspace;
};

using namespace sim;

enum { WORKSPACE_ALIGNMENT = 256 };

static cublasStatus_t broken(const char *rule) {
    return refuse_in_library(CUBLAS_STATUS_INVALID_VALUE, rule);
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    if (is_capturing()) return broken("cublasCreate during a capture");

    *handle = new cublasContext{current_gpu, nullptr, nullptr};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) {
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t) {
    return "a rule of cuBLAS was broken";
}

/* As in cuBLAS, this resets the workspace. */
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    handle->workspace = nullptr;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    if (owner(workspace, bytes) != handle->gpu || uintptr_t(workspace) % WORKSPACE_ALIGNMENT != 0)
        return broken("a bad cuBLAS workspace");

    handle->workspace = workspace;
    return CUBLAS_STATUS_SUCCESS;
}

/* Tells whether a column-major factor, [rows,columns] after any transposition, lies in one allocation of a GPU. */
template <class T> static bool lies_on(int gpu, const T *x, bool is_transposed, int rows, int columns, int stride) {
    if (is_transposed) std::swap(rows, columns);
    if (stride < std::max(rows, 1)) return false;

    const size_t elements = size_t(columns - 1) * stride + rows;
    return owner(x, elements * sizeof(T)) == gpu;
}

template <class T, class F>
static cublasStatus_t gemm(F cblas_gemm, cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                           int n, int k, T alpha, const T *a, int lda, const T *b, int ldb, T beta, T *c, int ldc) {
    const int gpu = current_gpu;
    if (handle->gpu != gpu || gpu_of(handle->stream) != gpu) return broken("a cuBLAS handle is used on another GPU");
    if (is_capturing() && !handle->workspace) return broken("a captured product has no workspace of its own");
    if (!lies_on(gpu, a, op_a, m, k, lda) || !lies_on(gpu, b, op_b, k, n, ldb) || !lies_on(gpu, c, false, m, n, ldc))
        return broken("a product's matrix is not within an allocation of its GPU");

    const cudaError_t status = enqueue(handle->stream, 1U << gpu, [=] {
        cblas_gemm(CblasColMajor, op_a ? CblasTrans : CblasNoTrans, op_b ? CblasTrans : CblasNoTrans, m, n, k, alpha, a,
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
