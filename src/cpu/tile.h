/* The register-blocked micro-kernel, and the packing of its right-hand operand into panels. */
#ifndef SEC_CPU_TILE_H
#define SEC_CPU_TILE_H

#include "cpu/vector.h"

enum { PANEL_WIDTH = 4 * LANES };

/* One row of a panel, or of a tile of results. */
typedef struct {
    vec v[4];
} quad;

/* The left-hand operand: element [r,k] lies at data[r * row_step + k * depth_step]. */
typedef struct {
    const real *data;
    int64_t row_step, depth_step;
} sliver;

/* tile[r] = sum_k a[r,k] panel[k], for at most TILE_ROWS rows and the first `vectors` of each quad. */
void TUNED(multiply_tile)(int rows, int vectors, quad *tile, sliver a, const quad *panel, int64_t depth);

/* Row k of the panel gets `width` elements from row k of the source, then zeros. */
void TUNED(pack_rows)(quad *panel, const real *source, int64_t stride, int64_t depth, int64_t width);

/* Vector q of the panel's row k gets column k of the source's first min(rows, LANES) rows, then zeros. */
void TUNED(pack_columns)(quad *panel, int q, const real *source, int64_t stride, int64_t depth, int64_t rows);

static inline int vectors_in(int64_t width) { return (int)SEC_MIN(4, (width + LANES - 1) / LANES); }

/* The height of the next tile, so that the rows that are left make tiles of nearly one size. */
static inline int tile_height(int64_t left) {
    int64_t tiles = (left + TILE_ROWS - 1) / TILE_ROWS;
    return (int)((left + tiles - 1) / tiles);
}

#endif
