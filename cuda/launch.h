/* The shapes of launch that the kernels are written in. Each sum has one fixed order, so that results repeat. */
#ifndef SEC_CUDA_LAUNCH_H
#define SEC_CUDA_LAUNCH_H

#include "cuda/gpu.h"

#include <math.h>

namespace gpu {

enum { WARP = 32, BLOCK = 256, MOST_BLOCKS = 4096, MOST_ROW_LANES = 16 };
constexpr unsigned ALL_LANES = 0xffffffffU;

inline int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }

template <class... P, class... A>
void launch(void (*kernel)(P...), dim3 grid, dim3 block, cudaStream_t stream, A... a) {
    const cudaLaunchConfig_t config = {grid, block, 0, stream, nullptr, 0};
    CHECK(cudaLaunchKernelEx(&config, kernel, a...));
}

/* Whole warps, for `count` threads or as many as are worth launching. */
inline unsigned threads_for(int64_t count) { return unsigned(SEC_MIN(parts_of(count, WARP) * WARP, int64_t(BLOCK))); }
inline unsigned blocks_for(int64_t count) { return unsigned(SEC_MIN(parts_of(count, BLOCK), int64_t(MOST_BLOCKS))); }

__device__ inline int64_t thread_index() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline int64_t thread_count() { return int64_t(gridDim.x) * blockDim.x; }

template <class F> __global__ void each_kernel(int64_t count, F f) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) f(i);
}

/* f(i) for each i below `count`. */
template <class F> void each(cudaStream_t stream, int64_t count, F f) {
    launch(each_kernel<F>, blocks_for(count), threads_for(count), stream, count, f);
}

template <class F> __global__ void each_row_kernel(int64_t rows, F f) {
    for (int64_t row = thread_index() / WARP; row < rows; row += thread_count() / WARP) f(row, int(threadIdx.x % WARP));
}

/* f(row, lane) in all the lanes of one warp. */
template <class F> void each_row(cudaStream_t stream, int64_t rows, F f) {
    launch(each_row_kernel<F>, blocks_for(rows * WARP), threads_for(rows * WARP), stream, rows, f);
}

/* Both give every lane the same bits. */
template <class T> __device__ T warp_sum(T x) {
    for (int gap = WARP / 2; gap; gap /= 2) x += __shfl_xor_sync(ALL_LANES, x, gap);
    return x;
}

template <class T> __device__ T warp_max(T x) {
    for (int gap = WARP / 2; gap; gap /= 2) {
        const T other = __shfl_xor_sync(ALL_LANES, x, gap);
        x = other > x ? other : x;
    }
    return x;
}

/* One of the threads that share a column of a matrix. They must all ask for the same sums. */
struct column {
    int64_t index, rows;
    bool exists;

    /* The sum of term(row) over all rows. */
    template <class T, class F> __device__ T sum(F term) const {
        __shared__ T partial[MOST_ROW_LANES][WARP];
        T own = 0, total = 0;
        for (int64_t row = threadIdx.y; exists && row < rows; row += blockDim.y) own += term(row);
        partial[threadIdx.y][threadIdx.x] = own;
        __syncthreads();
        for (unsigned k = 0; k < blockDim.y; k++) total += partial[k][threadIdx.x];
        __syncthreads();
        return total;
    }

    template <class F> __device__ void each(F f) const {
        for (int64_t row = threadIdx.y; exists && row < rows; row += blockDim.y) f(row);
    }

    __device__ bool leads() const { return exists && threadIdx.y == 0; }
};

template <class F> __global__ void each_column_kernel(int64_t rows, int64_t columns, F f) {
    const int64_t index = thread_index();
    f(column{index, rows, index < columns});
}

template <class F> void each_column(cudaStream_t stream, int64_t rows, int64_t columns, F f) {
    const dim3 block(WARP, unsigned(SEC_MIN(parts_of(rows, 4), int64_t(MOST_ROW_LANES))));
    launch(each_column_kernel<F>, unsigned(parts_of(columns, WARP)), block, stream, rows, columns, f);
}

/* sums[j] = sum_i x[i,j] */
template <class real> void sum_rows(cudaStream_t stream, const real *x, int64_t rows, int64_t columns, real *sums) {
    each_column(stream, rows, columns, [=] __device__(column at) {
        const real total = at.sum<real>([&](int64_t row) { return x[row * columns + at.index]; });
        if (at.leads()) sums[at.index] = total;
    });
}

template <class real> __device__ real sigmoid(real x) { return 1 / (1 + exp(-x)); }

} // namespace gpu

#endif
