/* The sum of each row by one block, through shared memory and shuffles. */
#include "row_sum.h"

enum variant {
    tree,
    tree_without_barrier,
    tree_in_lock_step,
    tree_with_barrier_in_branch,
    tree_with_unwritten_leaves,
    tree_in_too_little_memory,
    shuffles,
    shuffles_without_barrier,
    shuffles_of_unwritten_sums,
    shuffles_past_array,
    lane_outside_mask,
    source_exited,
    lane_absent
};

template <variant id> __global__ void by_tree(const float *x, float *y, int width) {
    extern __shared__ float partial[];
    const int t = threadIdx.x;
    if (id != tree_with_unwritten_leaves || t < width)
        partial[t] = own_part(x, width); /* <- tree_without_barrier tree_in_too_little_memory */
    if (id != tree_without_barrier) __syncthreads();

    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half)
            partial[t] += partial[t + half]; /* <- tree_without_barrier tree_in_lock_step tree_with_unwritten_leaves */

        if (id == tree_in_lock_step && half <= WARP)
            __threadfence_block();
        else if (id != tree_with_barrier_in_branch || t < half)
            __syncthreads(); /* <- tree_with_barrier_in_branch */
    }
    if (t == 0) y[blockIdx.x] = partial[0];
}

template <variant id> static __device__ float warp_sum(float value) {
    const unsigned mask = id == lane_outside_mask ? ALL_LANES >> 1 : ALL_LANES;
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_down_sync(mask, value, distance); /* <- lane_outside_mask source_exited lane_absent */
    return value;
}

template <variant id> __global__ void by_shuffles(const float *x, float *y, int width) {
    __shared__ float of_warp[id == shuffles_past_array ? WARPS - 1 : WARP];
    const int lane = threadIdx.x % WARP;
    const int warp = threadIdx.x / WARP;

    float sum = own_part(x, width);
    if (id != lane_absent || threadIdx.x < width) sum = warp_sum<id>(sum);
    if (lane == 0) of_warp[warp] = sum;                  /* <- shuffles_without_barrier shuffles_past_array */
    if (id != shuffles_without_barrier) __syncthreads(); /* <- lane_absent */
    if (warp > 0 || (id == source_exited && lane >= WARPS)) return;

    const bool has_sum = lane < WARPS || id == shuffles_of_unwritten_sums;
    sum = has_sum ? of_warp[lane] : 0; /* <- shuffles_without_barrier shuffles_of_unwritten_sums */
    sum = warp_sum<id>(sum);
    if (lane == 0) y[blockIdx.x] = sum;
}

template <variant id> static int forward(const secant_call *call) {
    const float *x = data_of<float>(call->in[0]);
    float *y = data_of<float>(call->out[0]);
    const int rows = size_of(call->in[0], 0);
    const int width = size_of(call->in[0], 1);
    const int shared_bytes = THREADS * (id == tree_in_too_little_memory ? 1 : sizeof(float));

    if constexpr (id < shuffles)
        by_tree<id><<<rows, THREADS, shared_bytes, stream_of(call)>>>(x, y, width);
    else
        by_shuffles<id><<<rows, THREADS, 0, stream_of(call)>>>(x, y, width);
    return cudaGetLastError();
}

static constexpr secant_kernel describe(variant, secant_kernel kernel) {
    return as_row_sum(kernel);
}

/* clang-format off */
SECANT_KERNELS(
    CORRECT(tree),
    CORRECT(shuffles),
    FAULTY(tree_without_barrier, "race", "dynamic shared memory"),
    FAULTY(tree_in_lock_step, "race", "dynamic shared memory"),
    FAULTY(tree_with_barrier_in_branch, "barrier", "barrier"),
    FAULTY(tree_with_unwritten_leaves, "unwritten", "dynamic shared memory"),
    FAULTY(tree_in_too_little_memory, "overrun", "dynamic shared memory"),
    FAULTY(shuffles_without_barrier, "race", "of_warp"),
    FAULTY(shuffles_of_unwritten_sums, "unwritten", "of_warp"),
    FAULTY(shuffles_past_array, "overrun", "of_warp"),
    FAULTY(lane_outside_mask, "mask", "0x7fffffff"),
    FAULTY(source_exited, "mask", "lane"),
    FAULTY(lane_absent, "mask", "lane"))
