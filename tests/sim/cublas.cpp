/* A stand-in for cuBLAS's products, through the host's CBLAS. */
#include "stand_in.h"

#include <algorithm>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <gsl/gsl_cblas.h>
#include <vector>

struct cublasContext {
    int gpu;
    cudaStream_t stream;
    void *workspace;
};

using namespace sim;

enum { WORKSPACE_ALIGNMENT = 256 };

static cublasStatus_t broken(const char *rule) {
    return refuse(CUBLAS_STATUS_INVALID_VALUE, rule);
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    /* The real one allocates memory, which a capture does not allow. */
    void *memory;
    if (cudaMalloc(&memory, 0) != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;

    *handle = new cublasContext{current_gpu(), nullptr, nullptr};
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
    if (!bytes_on(handle->gpu, workspace, bytes) || uintptr_t(workspace) % WORKSPACE_ALIGNMENT != 0)
        return broken("a bad cuBLAS workspace");

    handle->workspace = workspace;
    return CUBLAS_STATUS_SUCCESS;
}

/* Returns the host's pointer to a column-major factor, [rows,columns] after any transposition, if that lies in one
 * allocation of a GPU. */
template <class T> static T *factor_on(int gpu, const T *x, bool is_transposed, int rows, int columns, int stride) {
    if (is_transposed) std::swap(rows, columns);
    if (stride < std::max(rows, 1)) return nullptr;
    return elements_on(gpu, x, size_t(columns - 1) * stride + rows);
}

template <class T, class F>
static cublasStatus_t gemm(F cblas_gemm, cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                           int n, int k, T alpha, const T *a, int lda, const T *b, int ldb, T beta, T *c, int ldc) {
    const int gpu = current_gpu();
    if (handle->gpu != gpu || gpu_of(handle->stream) != gpu) return broken("a cuBLAS handle is used on another GPU");
    if (is_capturing(handle->stream) && !handle->workspace)
        return broken("a captured product has no workspace of its own");

    const auto multiply = [=]() -> const char * {
        const T *first = factor_on(gpu, a, op_a, m, k, lda);
        const T *second = factor_on(gpu, b, op_b, k, n, ldb);
        T *product = factor_on(gpu, c, false, m, n, ldc);
        if (!first || !second || !product) return "gives cuBLAS a matrix that is not within an allocation of its GPU";

        cblas_gemm(CblasColMajor, op_a ? CblasTrans : CblasNoTrans, op_b ? CblasTrans : CblasNoTrans, m, n, k, alpha,
                   first, lda, second, ldb, beta, product, ldc);
        return nullptr;
    };
    return enqueue({handle->stream}, multiply) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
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

static float rounded_to_bf16(float x) {
    return __bfloat162float(__float2bfloat16(x));
}

/* Returns the rounded elements of a column-major factor, with the same stride. */
static std::vector<float> rounded_factor(const float *x, CBLAS_TRANSPOSE op, int rows, int columns, int stride) {
    if (op == CblasTrans) std::swap(rows, columns);

    std::vector<float> rounded(size_t(columns - 1) * stride + rows);
    std::transform(x, x + rounded.size(), rounded.begin(), rounded_to_bf16);
    return rounded;
}

static void gemm_with_bf16_factors(CBLAS_ORDER order, CBLAS_TRANSPOSE op_a, CBLAS_TRANSPOSE op_b, int m, int n, int k,
                                   float alpha, const float *a, int lda, const float *b, int ldb, float beta, float *c,
                                   int ldc) {
    cblas_sgemm(order, op_a, op_b, m, n, k, alpha, rounded_factor(a, op_a, m, k, lda).data(), lda,
                rounded_factor(b, op_b, k, n, ldb).data(), ldb, beta, c, ldc);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                            int k, const void *alpha, const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C, cudaDataType Ctype, int ldc,
                            cublasComputeType_t computeType, cublasGemmAlgo_t) {
    const bool is_f32 = Atype == CUDA_R_32F && Btype == CUDA_R_32F && Ctype == CUDA_R_32F;
    if (!is_f32 || computeType != CUBLAS_COMPUTE_32F_FAST_16BF) return CUBLAS_STATUS_NOT_SUPPORTED;

    return gemm(gemm_with_bf16_factors, handle, transa, transb, m, n, k, *static_cast<const float *>(alpha),
                static_cast<const float *>(A), lda, static_cast<const float *>(B), ldb,
                *static_cast<const float *>(beta), static_cast<float *>(C), ldc);
}
