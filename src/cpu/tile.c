/* The micro-kernel in each size of tile, and the packing of panels. */
#include "cpu/tile.h"

/* sums[r,:] += a[r,k] panel[k,:], for one word k. */
ALWAYS_INLINE void add_outer_product(const int rows, const int vectors, vec sums[TILE_ROWS][PANEL_VECTORS],
                                     left_operand a, const packed_row *panel, int64_t k) {
    const real *a_column = a.data + k * a.depth_stride;
#pragma GCC unroll 6
    for (int r = 0; r < rows; r++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            sums[r][v] = add_products(sums[r][v], &a_column[r * a.row_stride], panel[k].vectors[v]);
    }
}

/* multiply_tile for a constant size, and a depth in words. Its loops are unrolled, so that each sum stays in a
 * register. */
ALWAYS_INLINE void multiply_fixed_tile(const int rows, const int vectors, packed_row *restrict tile, left_operand a,
                                       const packed_row *panel, int64_t depth, const prefetch_list *upcoming) {
    /* A short loop cannot spread all the lines, so the others are asked for at once. */
    const int64_t spread_lines = SEC_MIN(upcoming->count, depth);
    for (int64_t line = spread_lines; line < upcoming->count; line++) prefetch_listed(upcoming, line);

    vec sums[TILE_ROWS][PANEL_VECTORS] = {0};
    for (int64_t k = 0; k < spread_lines; k++) {
        prefetch_listed(upcoming, k);
        add_outer_product(rows, vectors, sums, a, panel, k);
    }
    for (int64_t k = spread_lines; k < depth; k++) add_outer_product(rows, vectors, sums, a, panel, k);

#pragma GCC unroll 6
    for (int r = 0; r < rows; r++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) tile[r].vectors[v] = sums[r][v];
    }
}

typedef void (*tile_function)(packed_row *tile, const left_operand *a, const packed_row *panel, int64_t depth,
                              const prefetch_list *upcoming);

/* Each size of tile has a function of its own, up to the tallest tile of any tier. Those that are too tall for this
 * tier are empty. */
#define DEFINE_TILE_FUNCTION(rows, vectors)                                                                            \
    static void multiply_##rows##_by_##vectors(packed_row *tile, const left_operand *a, const packed_row *panel,       \
                                               int64_t depth, const prefetch_list *upcoming) {                         \
        if ((rows) <= TILE_ROWS) multiply_fixed_tile(rows, vectors, tile, *a, panel, depth, upcoming);                 \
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

void multiply_tile(int rows, int vectors, packed_row *tile, left_operand a, const packed_row *panel, int64_t depth,
                   const prefetch_list *upcoming) {
    static const tile_function by_size[] = {EACH_TILE_SIZE(TILE_FUNCTION_ADDRESS)};
    by_size[PANEL_VECTORS * (rows - 1) + vectors - 1](tile, &a, panel, words_for(depth), upcoming);
}

/* Weights are often in no cache when they are packed, and the processor does not foresee the order in which they are
 * read. So packing prefetches the source's rows this far ahead. */
enum { ROWS_AHEAD = 32 };

/* Asks for `count` elements of a row of a packing's source, ROWS_AHEAD rows below these. */
ALWAYS_INLINE void prefetch_ahead(const real *elements, int64_t stride, int count) {
#pragma GCC unroll 4
    for (int i = 0; i < count; i += REALS_PER_CACHE_LINE) prefetch_to_read(elements + ROWS_AHEAD * stride + i);
}

void pack_panel(packed_row *panel, const real *source, int64_t stride, int64_t depth, int64_t width) {
    for (int64_t word = 0; word < words_for(depth); word++) {
        for (int64_t factor = 0; factor < FACTORS_PER_WORD; factor++)
            prefetch_ahead(source + (first_factor_of(word) + factor * SIMD_LANES) * stride, stride, PANEL_WIDTH);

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
        for (int j = 0; j < SIMD_LANES; j++) {
            const real *row = source + j * stride + k;
            prefetch_ahead(row, stride, FACTORS_PER_VECTOR);
            square[j] = j < width ? load_words_along(row, depth - k) : vec_broadcast(0);
        }

        transpose_square(square);

#pragma GCC unroll 16
        for (int r = 0; r < SIMD_LANES; r++)
            if (k + r < depth) panel[k / FACTORS_PER_WORD + r].vectors[vector] = square[r];
    }
}
