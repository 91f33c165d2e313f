/* Transposing a matrix on the GPU. */
#ifndef SEC_CUDA_TRANSPOSE_H
#define SEC_CUDA_TRANSPOSE_H

#include "cuda/launch.h"

namespace gpu {

enum { TRANSPOSE_TILE = 32, TRANSPOSE_WARPS = 4 };

/* Each block moves one square tile through shared memory, so that both the reads and the writes run along rows. */
template <class real> __global__ void transpose_kernel(const real *from, int64_t rows, int64_t columns, real *to) {
    /* The spare column keeps a warp's reads in different banks. */
    __shared__ real tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];

    const int64_t tiles_across = (columns + TRANSPOSE_TILE - 1) / TRANSPOSE_TILE;
    const int64_t top = blockIdx.x / tiles_across * TRANSPOSE_TILE;
    const int64_t left = blockIdx.x % tiles_across * TRANSPOSE_TILE;
    const int64_t height = SEC_MIN(rows - top, int64_t(TRANSPOSE_TILE));
    const int64_t width = SEC_MIN(columns - left, int64_t(TRANSPOSE_TILE));
    const int64_t x = threadIdx.x;

    if (x < width)
        for (int64_t y = threadIdx.y; y < height; y += TRANSPOSE_WARPS)
            tile[y][x] = from[(top + y) * columns + left + x];
    __syncthreads();

    if (x < height)
        for (int64_t y = threadIdx.y; y < width; y += TRANSPOSE_WARPS) to[(left + y) * rows + top + x] = tile[x][y];
}

/* Enqueues to [columns,rows] = the transpose of from [rows,columns]. */
template <class real> void transpose(cudaStream_t stream, const real *from, int64_t rows, int64_t columns, real *to) {
    const int64_t tiles = divide_rounding_up(rows, TRANSPOSE_TILE) * divide_rounding_up(columns, TRANSPOSE_TILE);
    const dim3 block(TRANSPOSE_TILE, TRANSPOSE_WARPS);
    launch(transpose_kernel<real>, unsigned(tiles), block, stream, from, rows, columns, to);
}

} // namespace gpu

#endif
