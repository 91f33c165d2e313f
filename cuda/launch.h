/* The launch patterns that the GPU kernels are written in: a thread for each index, a warp for each row, or several
 * threads for each column. Each takes its work as a __device__ lambda. Each sum has one fixed order, so that results
 * repeat bit for bit. */
#ifndef SEC_CUDA_LAUNCH_H
#define SEC_CUDA_LAUNCH_H

#include "cuda/failure.h"

#include <cstdint>
#include <math.h>

namespace gpu {

enum {
    WARP_SIZE = 32,
    BLOCK_THREADS = 256,
    MAX_BLOCKS = 4096,           /* enough to fill a GPU; beyond that each thread takes several items */
    MAX_THREADS_PER_COLUMN = 16, /* in for_each_column */
    MIN_ROWS_PER_THREAD = 4,     /* in for_each_column */
};

/* The mask that names all the lanes of a warp. */
constexpr unsigned FULL_WARP = 0xffffffffU;

inline int64_t divide_rounding_up(int64_t count, int64_t divisor) {
    return (count + divisor - 1) / divisor;
}

/* kernel<<<grid, block, 0, stream>>>(arguments...), which throws if the launch fails. */
template <class... parameter_types, class... argument_types>
void launch(void (*kernel)(parameter_types...), dim3 grid, dim3 block, cudaStream_t stream,
            argument_types... arguments) {
    cudaLaunchConfig_t config = {};
    config.gridDim = grid;
    config.blockDim = block;
    config.stream = stream;
    CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
}

/* Returns the size of a block, in whole warps, for a launch that wants so many threads in all. */
inline unsigned block_size_for(int64_t threads) {
    const int64_t whole_warps = divide_rounding_up(threads, WARP_SIZE) * WARP_SIZE;
    return unsigned(SEC_MIN(whole_warps, int64_t(BLOCK_THREADS)));
}

/* Returns the number of blocks for a launch that wants so many threads, or as many as are worth launching. */
inline unsigned block_count_for(int64_t threads) {
    return unsigned(SEC_MIN(divide_rounding_up(threads, BLOCK_THREADS), int64_t(MAX_BLOCKS)));
}

/* Returns this thread's index in the whole grid, along x. */
__device__ inline int64_t thread_index() {
    return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

/* Returns the number of threads in the whole grid, along x. */
__device__ inline int64_t thread_count() {
    return int64_t(gridDim.x) * blockDim.x;
}

template <class function> __global__ void index_kernel(int64_t count, function body) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) body(i);
}

/* Enqueues body(i) for each i below `count`. */
template <class function> void for_each_index(cudaStream_t stream, int64_t count, function body) {
    launch(index_kernel<function>, block_count_for(count), block_size_for(count), stream, count, body);
}

template <class function> __global__ void row_kernel(int64_t rows, function body) {
    const int warp_lane = int(threadIdx.x % WARP_SIZE);
    for (int64_t row = thread_index() / WARP_SIZE; row < rows; row += thread_count() / WARP_SIZE) body(row, warp_lane);
}

/* Enqueues body(row, warp_lane) for each row, in all the lanes of one warp. */
template <class function> void for_each_row(cudaStream_t stream, int64_t rows, function body) {
    const int64_t threads = rows * WARP_SIZE;
    launch(row_kernel<function>, block_count_for(threads), block_size_for(threads), stream, rows, body);
}

/* Returns the sum of x over a warp. Every lane gets the same bits. */
template <class number> __device__ number warp_sum(number x) {
    for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2) x += __shfl_xor_sync(FULL_WARP, x, distance);
    return x;
}

/* Returns the largest x in a warp, to every lane. */
template <class number> __device__ number warp_max(number x) {
    for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        const number other = __shfl_xor_sync(FULL_WARP, x, distance);
        x = other > x ? other : x;
    }
    return x;
}

/* A column of a matrix, as one of the threads that share it sees it. A block has a column for each threadIdx.x, and
 * its rows are dealt out by threadIdx.y. */
struct shared_column {
    int64_t index;
    int64_t rows;
    bool exists; /* false past the last column, where threads only take part in the barriers */

    /* Calls body(row) for this thread's rows. */
    template <class function> __device__ void for_own_rows(function body) const {
        if (!exists) return;
        for (int64_t row = threadIdx.y; row < rows; row += blockDim.y) body(row);
    }

    /* Returns the sum of term(row) over all rows. Every thread of the block must ask for the same sums. */
    template <class real, class function> __device__ real sum(function term) const {
        __shared__ real partial_sums[MAX_THREADS_PER_COLUMN][WARP_SIZE];

        real own_sum = 0;
        for_own_rows([&](int64_t row) { own_sum += term(row); });
        partial_sums[threadIdx.y][threadIdx.x] = own_sum;
        __syncthreads(); /* all partial sums are written */

        real total = 0;
        for (unsigned k = 0; k < blockDim.y; k++) total += partial_sums[k][threadIdx.x];
        __syncthreads(); /* all are read, before the next sum overwrites them */
        return total;
    }

    /* Tells whether this is the one thread that writes the column's own results. */
    __device__ bool is_leader() const {
        return exists && threadIdx.y == 0;
    }
};

template <class function> __global__ void column_kernel(int64_t rows, int64_t columns, function body) {
    const int64_t index = thread_index();
    body(shared_column{index, rows, index < columns});
}

/* Enqueues body(shared_column) for each column of a matrix [rows,columns], in each of the threads that share it. */
template <class function> void for_each_column(cudaStream_t stream, int64_t rows, int64_t columns, function body) {
    const int64_t useful_threads = divide_rounding_up(rows, MIN_ROWS_PER_THREAD);
    const dim3 block(WARP_SIZE, unsigned(SEC_MIN(useful_threads, int64_t(MAX_THREADS_PER_COLUMN))));
    const unsigned blocks = unsigned(divide_rounding_up(columns, WARP_SIZE));
    launch(column_kernel<function>, blocks, block, stream, rows, columns, body);
}

/* Enqueues sums[j] = sum_i x[i,j], for x [rows,columns]. */
template <class real> void sum_rows(cudaStream_t stream, const real *x, int64_t rows, int64_t columns, real *sums) {
    for_each_column(stream, rows, columns, [=] __device__(shared_column column) {
        const real total = column.sum<real>([&](int64_t row) { return x[row * columns + column.index]; });
        if (column.is_leader()) sums[column.index] = total;
    });
}

template <class real> __device__ real sigmoid(real x) {
    return 1 / (1 + exp(-x));
}

} // namespace gpu

#endif
