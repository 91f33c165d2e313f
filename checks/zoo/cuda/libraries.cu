/* The sum of each row by cooperative groups and by CUB. */
#include "row_sum.h"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>

namespace cg = cooperative_groups;

enum variant { group_reduce, cub_warp_reduce, cub_block_reduce, cub_block_scan, cub_storage_used_again };

template <variant id> static __device__ float block_sum(const float *x, int width) {
    using block_reduce = cub::BlockReduce<float, THREADS>;
    __shared__ block_reduce::TempStorage storage;

    /* Each round adds up half of the row. */
    float sum = 0;
#pragma unroll 1
    for (int first = 0; first < 2 * THREADS; first += THREADS) {
        const float part = own_part(x, width, first + threadIdx.x, 2 * THREADS);
        sum += block_reduce(storage).Sum(part); /* <- cub_storage_used_again */
        if (id != cub_storage_used_again) __syncthreads();
    }
    return sum;
}

/* Returns the sum in thread 0. */
template <variant id> static __device__ float row_sum(const float *x, int width) {
    if constexpr (id == group_reduce) {
        const auto tile = cg::tiled_partition<WARP / 2>(cg::this_thread_block());
        return cg::reduce(tile, own_part(x, width, tile.thread_rank(), tile.size()), cg::plus<float>());
    } else if constexpr (id == cub_warp_reduce) {
        __shared__ cub::WarpReduce<float>::TempStorage storage[WARPS];
        return cub::WarpReduce<float>(storage[threadIdx.x / WARP]).Sum(own_part(x, width, threadIdx.x % WARP, WARP));
    } else if constexpr (id == cub_block_scan) {
        __shared__ cub::BlockScan<float, THREADS>::TempStorage storage;
        float prefix;
        float total;
        cub::BlockScan<float, THREADS>(storage).InclusiveSum(own_part(x, width), prefix, total);
        return total;
    } else {
        return block_sum<id>(x, width);
    }
}

template <variant id> __global__ void sum_rows(const float *x, float *y, int width) {
    const float sum = row_sum<id>(x, width);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

template <variant id> static int forward(const secant_call *call) {
    const float *x = data_of<float>(call->in[0]);
    float *y = data_of<float>(call->out[0]);
    sum_rows<id><<<size_of(call->in[0], 0), THREADS, 0, stream_of(call)>>>(x, y, size_of(call->in[0], 1));
    return cudaGetLastError();
}

static constexpr secant_kernel describe(variant, secant_kernel kernel) {
    return as_row_sum(kernel);
}

/* clang-format off */
SECANT_KERNELS(
    CORRECT(group_reduce),
    CORRECT(cub_warp_reduce),
    CORRECT(cub_block_reduce),
    CORRECT(cub_block_scan),
    FAULTY(cub_storage_used_again, "race", "storage"))
