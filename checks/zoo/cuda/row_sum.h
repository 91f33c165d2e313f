/* What the files that add up each row of a matrix share. */
#ifndef SEC_ZOO_CUDA_ROW_SUM_H
#define SEC_ZOO_CUDA_ROW_SUM_H

#include "zoo.h"

/* Returns the sum of every `threads`-th element of the block's row. */
static __device__ float own_part(const float *x, int width, int thread = threadIdx.x, int threads = blockDim.x) {
    const float *row = x + int64_t(blockIdx.x) * width;
    float sum = 0;
    for (int column = thread; column < width; column += threads) sum += row[column];
    return sum;
}

SECANT_REFERENCE(row_sums, {
    const int width = size_of(call->in[0], 1);
    for (int row = 0; row < size_of(call->in[0], 0); row++) {
        real sum = 0;
        for (int column = 0; column < width; column++) sum += data_of<real>(call->in[0])[int64_t(row) * width + column];
        data_of<real>(call->out[0])[row] = sum;
    }
    return 0;
})

static constexpr secant_kernel as_row_sum(secant_kernel kernel) {
    kernel.signature = "x[n,d] -> y[n]";
    kernel.reference = row_sums;
    kernel.reference_f32 = row_sums_f32;
    return kernel;
}

#endif
