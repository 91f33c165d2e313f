/* The sum of each row by several blocks, which meet in global memory. */
#include "row_sum.h"

enum variant {
    atomic_sums,
    plain_sums,
    cleared_by_one_block,
    atomic_in_block_only,
    last_block,
    last_block_without_fence,
    atomics_without_fence
};

enum { BLOCKS_OF_ROW = 3 };

static __device__ float part_of_block(const float *x, int width) {
    float sum = own_part(x, width, blockIdx.y * WARP + threadIdx.x, BLOCKS_OF_ROW * WARP);
    for (int distance = WARP / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    return sum;
}

template <variant id> __global__ void by_adding(const float *x, float *y, int width) {
    const float part = part_of_block(x, width);
    float *sum = &y[blockIdx.x];
    if (threadIdx.x > 0) return;

    if (id == cleared_by_one_block && blockIdx.y == 0) *sum = 0; /* <- cleared_by_one_block */
    if (id == plain_sums)
        *sum += part; /* <- plain_sums */
    else if (id == atomic_in_block_only)
        atomicAdd_block(sum, part); /* <- atomic_in_block_only */
    else
        atomicAdd(sum, part); /* <- cleared_by_one_block */
}

struct meeting {
    float part[BLOCKS_OF_ROW];
    unsigned arrivals;
};

template <variant id> __global__ void by_last_block(const float *x, float *y, int width, meeting *meetings) {
    const float part = part_of_block(x, width);
    meeting *row = &meetings[blockIdx.x];
    if (threadIdx.x > 0) return;

    if (id == atomics_without_fence)
        atomicAdd(row->part, part); /* <- atomics_without_fence */
    else
        row->part[blockIdx.y] = part; /* <- last_block_without_fence */
    if (id == last_block) __threadfence();
    if (atomicAdd(&row->arrivals, 1) < BLOCKS_OF_ROW - 1) return;

    __threadfence();
    y[blockIdx.x] = row->part[0] + row->part[1] + row->part[2]; /* <- last_block_without_fence atomics_without_fence */
}

static size_t workspace(const secant_call *call) {
    return size_of(call->in[0], 0) * sizeof(meeting);
}

template <variant id> static int forward(const secant_call *call) {
    const float *x = data_of<float>(call->in[0]);
    float *y = data_of<float>(call->out[0]);
    const dim3 grid(size_of(call->in[0], 0), BLOCKS_OF_ROW);
    const int width = size_of(call->in[0], 1);
    cudaStream_t stream = stream_of(call);

    if constexpr (id < last_block) {
        if (id != cleared_by_one_block) cudaMemsetAsync(y, 0, grid.x * sizeof(float), stream);
        by_adding<id><<<grid, WARP, 0, stream>>>(x, y, width);
    } else {
        cudaMemsetAsync(call->workspace, 0, call->workspace_size, stream);
        by_last_block<id><<<grid, WARP, 0, stream>>>(x, y, width, static_cast<meeting *>(call->workspace));
    }
    return cudaGetLastError();
}

static constexpr secant_kernel describe(variant id, secant_kernel kernel) {
    kernel.workspace = workspace;
    kernel.flags = id != last_block ? SECANT_NONDETERMINISTIC : 0;
    return as_row_sum(kernel);
}

/* clang-format off */
SECANT_KERNELS(
    CORRECT(atomic_sums),
    CORRECT(last_block),
    FAULTY(plain_sums, "race", "of y"),
    FAULTY(cleared_by_one_block, "race", "of y"),
    FAULTY(atomic_in_block_only, "race", "of y"),
    FAULTY(last_block_without_fence, "race", "workspace"),
    FAULTY(atomics_without_fence, "race", "workspace"))
