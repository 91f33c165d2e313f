/* The register-blocked micro-kernel of the matrix product c = a b, and the packing of its right-hand operand.
 *
 * As in BLIS, a panel is a strip of b, [depth,PANEL_WIDTH], that has been packed into consecutive vectors. A tile is
 * the piece of c, at most [TILE_ROWS,PANEL_WIDTH], that the micro-kernel sums in registers. A `depth` counts
 * factors, but a panel and the left-hand operand hold the words of factors.h, so they have words_for(depth) of those.
 */
#ifndef SEC_CPU_TILE_H
#define SEC_CPU_TILE_H

#include "cpu/factors.h"
#include "cpu/prefetch.h"

enum { PANEL_VECTORS = 4, PANEL_WIDTH = PANEL_VECTORS * SIMD_LANES };

/* One row of a panel, or of a tile. */
typedef struct {
    vec vectors[PANEL_VECTORS];
} packed_row;

/* Some rows of the left-hand operand: a[r,k] lies at data[r * row_stride + k * depth_stride]. */
typedef struct {
    const real *data;
    int64_t row_stride;
    int64_t depth_stride;
} left_operand;

/* tile[r,:] = sum_k a[r,k] panel[k,:], for r < rows <= TILE_ROWS and k < depth. Only the first `vectors` vectors of
 * each row are computed. Meanwhile the `upcoming` lines are prefetched. */
#define multiply_tile VARIANT_NAME(multiply_tile)
void multiply_tile(int rows, int vectors, packed_row *tile, left_operand a, const packed_row *panel, int64_t depth,
                   const prefetch_list *upcoming);

/* Packs a panel: panel[k,j] = source[k * stride + j], for k < depth. The columns from `width` on get zeros. */
#define pack_panel VARIANT_NAME(pack_panel)
void pack_panel(packed_row *panel, const real *source, int64_t stride, int64_t depth, int64_t width);

/* Packs one vector of each row of a panel from a transposed source: SIMD lane j of panel[k].vectors[vector] gets
 * source[j * stride + k], for k < depth. The SIMD lanes from `width` on get zeros. */
#define pack_transposed VARIANT_NAME(pack_transposed)
void pack_transposed(packed_row *panel, int vector, const real *source, int64_t stride, int64_t depth, int64_t width);

/* Returns how many vectors of a panel's row hold data, when `width` columns remain. */
static inline int panel_vectors_used(int64_t width) {
    return (int)SEC_MIN(PANEL_VECTORS, divide_rounding_up(width, SIMD_LANES));
}

/* Returns the height of the next tile, such that the remaining rows make tiles of nearly one size. */
static inline int next_tile_height(int64_t remaining_rows) {
    const int64_t tiles = divide_rounding_up(remaining_rows, TILE_ROWS);
    return (int)divide_rounding_up(remaining_rows, tiles);
}

#endif
