/* The micro-kernel in each size of tile, and the packing of panels. */
#include "cpu/tile.h"

/* multiply_tile for a constant size, and a depth in words. Its loops are unrolled, so that each sum stays in a
 * register. */
ALWAYS_INLINE void multiply_fixed_tile(const int rows, const int vectors, packed_row *restrict tile, left_operand a,
                                       const packed_row *panel, int64_t depth) {
    vec sums[TILE_ROWS][PANEL_VECTORS] = {0};
    const real *a_column = a.data;
    for (const packed_row *b_row = panel; b_row < panel + depth; b_row++) {
#pragma GCC unroll 6
        for (int r = 0; r < rows; r++) {
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sums[r][v] = add_products(sums[r][v], &a_column[r * a.row_stride], b_row->vectors[v]);
        }
        a_column += a.depth_stride;
    }

#pragma GCC unroll 6
    for (int r = 0; r < rows; r++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) tile[r].vectors[v] = sums[r][v];
    }
}

typedef void (*tile_function)(packed_row *tile, const left_operand *a, const packed_row *panel, int64_t depth);

/* Each size of tile has a function of its own, up to the tallest tile of any tier. Those that are too tall for this
 * tier are empty. */
#define DEFINE_TILE_FUNCTION(rows, vectors)                                                                            \
    static void multiply_##rows##_by_##vectors(packed_row *tile, const left_operand *a, const packed_row *panel,       \
                                               int64_t depth) {                                                        \
        if ((rows) <= TILE_ROWS) multiply_fixed_tile(rows, vectors, tile, *a, panel, depth);                           \
    }
#define TILE_FUNCTION_ADDRESS(rows, vectors) multiply_##rows##_by_##vectors,

#define EACH_TILE_WIDTH(DO, rows) DO(rows, 1) DO(rows, 2) DO(rows, 3) DO(rows, 4)
#define EACH_TILE_SIZE(DO)                                                                                             \
    EACH_TILE_WIDTH(DO, 1)                                                                                             \
    EACH_TILE_WIDTH(DO, 2)                                                                                             \
    EACH_TILE_WIDTH(DO, 3)                                                                                             \
    EACH_TILE_WIDTH(DO, 4)                                                                                             \
    EACH_TILE_WIDTH(DO, 5)                                                                                             \
    EACH_TILE_WIDTH(DO, 6)

EACH_TILE_SIZE(DEFINE_TILE_FUNCTION)

void multiply_tile(int rows, int vectors, packed_row *tile, left_operand a, const packed_row *panel, int64_t depth) {
    static const tile_function by_size[] = {EACH_TILE_SIZE(TILE_FUNCTION_ADDRESS)};
    by_size[PANEL_VECTORS * (rows - 1) + vectors - 1](tile, &a, panel, words_for(depth));
}

void pack_panel(packed_row *panel, const real *source, int64_t stride, int64_t depth, int64_t width) {
    for (int64_t word = 0; word < words_for(depth); word++) {
#pragma GCC unroll 4
        for (int64_t v = 0; v < PANEL_VECTORS; v++) {
            const int64_t j = v * SIMD_LANES;
            panel[word].vectors[v] =
                j < width ? load_words_across(source + j, width - j, stride, depth, word) : vec_broadcast(0);
        }
    }
}

/* Returns a[first], b[first], a[first + 1], b[first + 1], and so on. */
ALWAYS_INLINE vec interleave(vec a, vec b, const int first) {
    int_vec source_lane = {0}; /* the SIMD lanes of b are numbered after those of a */
#pragma GCC unroll 16
    for (int lane = 0; lane < SIMD_LANES; lane++) source_lane[lane] = first + lane / 2 + lane % 2 * SIMD_LANES;

#if defined(__clang__)
    vec interleaved = {0};
    for (int lane = 0; lane < SIMD_LANES; lane++)
        interleaved[lane] = lane % 2 ? b[source_lane[lane] - SIMD_LANES] : a[source_lane[lane]];
    return interleaved;
#else
    return __builtin_shuffle(a, b, source_lane);
#endif
}

/* Transposes a square of SIMD_LANES vectors, by a perfect shuffle of its rows done log2(SIMD_LANES) times. */
ALWAYS_INLINE void transpose_square(vec square[SIMD_LANES]) {
    enum { HALF = SIMD_LANES / 2 };

#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(SIMD_LANES); round++) {
        vec shuffled[SIMD_LANES];
#pragma GCC unroll 16
        for (int r = 0; r < SIMD_LANES; r++)
            shuffled[r] = interleave(square[r / 2], square[r / 2 + HALF], r % 2 * HALF);
#pragma GCC unroll 16
        for (int r = 0; r < SIMD_LANES; r++) square[r] = shuffled[r];
    }
}

void pack_transposed(packed_row *panel, int vector, const real *source, int64_t stride, int64_t depth, int64_t width) {
    for (int64_t k = 0; k < depth; k += FACTORS_PER_VECTOR) {
        vec square[SIMD_LANES];
#pragma GCC unroll 16
        for (int j = 0; j < SIMD_LANES; j++)
            square[j] = j < width ? load_words_along(source + j * stride + k, depth - k) : vec_broadcast(0);

        transpose_square(square);

#pragma GCC unroll 16
        for (int r = 0; r < SIMD_LANES; r++)
            if (k + r < depth) panel[k / FACTORS_PER_WORD + r].vectors[vector] = square[r];
    }
}
