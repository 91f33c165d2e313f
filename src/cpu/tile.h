/* The register-blocked micro-kernel of the recurrent products. */
#ifndef SEC_CPU_TILE_H
#define SEC_CPU_TILE_H

#include "cpu/vector.h"

/* One row of a packed panel, or of a tile of results. */
typedef struct {
    vec v[4];
} quad;

INLINE void tile_of(const int rows, quad *restrict tile, const real *a, int64_t stride, const quad *panel,
                    int64_t depth) {
    vec sum[TILE_ROWS][4] = {0};
    for (int64_t k = 0; k < depth; k++)
#pragma GCC unroll 6
        for (int r = 0; r < rows; r++)
#pragma GCC unroll 4
            for (int q = 0; q < 4; q++) sum[r][q] += a[r * stride + k] * panel[k].v[q];
#pragma GCC unroll 6
    for (int r = 0; r < rows; r++)
#pragma GCC unroll 4
        for (int q = 0; q < 4; q++) tile[r].v[q] = sum[r][q];
}

/* tile[r] = sum_k a[r,k] panel[k], for at most TILE_ROWS rows. Each row count gets its own unrolled loop. */
__attribute__((noinline)) static void multiply_tile(int rows, quad *tile, const real *a, int64_t stride,
                                                    const quad *panel, int64_t depth) {
#pragma GCC unroll 6
    for (int count = 1; count <= TILE_ROWS; count++)
        if (rows == count) tile_of(count, tile, a, stride, panel, depth);
}

/* The height of the next tile, so that the rows that are left make tiles of nearly one size. */
static inline int tile_height(int64_t left) {
    int64_t tiles = (left + TILE_ROWS - 1) / TILE_ROWS;
    return (int)((left + tiles - 1) / tiles);
}

#endif
