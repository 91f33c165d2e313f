#include "cpu/tile.h"

INLINE void tile_of(const int rows, const int vectors, quad *restrict tile, sliver a, const quad *panel,
                    int64_t depth) {
    vec sum[TILE_ROWS][4] = {0};
    for (const quad *end = panel + depth; panel < end; panel++, a.data += a.depth_step) {
#pragma GCC unroll 6
        for (int r = 0; r < rows; r++)
#pragma GCC unroll 4
            for (int q = 0; q < vectors; q++) sum[r][q] += a.data[r * a.row_step] * panel->v[q];
    }
#pragma GCC unroll 6
    for (int r = 0; r < rows; r++)
#pragma GCC unroll 4
        for (int q = 0; q < vectors; q++) tile[r].v[q] = sum[r][q];
}

typedef void (*tile_function)(quad *tile, const sliver *a, const quad *panel, int64_t depth);

/* Each size of tile is its own function, with its loops unrolled. */
#define TILE(rows, vectors)                                                                                            \
    static void tile_##rows##_##vectors(quad *tile, const sliver *a, const quad *panel, int64_t depth) {               \
        if ((rows) <= TILE_ROWS) tile_of(rows, vectors, tile, *a, panel, depth);                                       \
    }
#define ADDRESS(rows, vectors) tile_##rows##_##vectors,
#define EACH_WIDTH(DO, rows) DO(rows, 1) DO(rows, 2) DO(rows, 3) DO(rows, 4)
#define EACH_SIZE(DO)                                                                                                  \
    EACH_WIDTH(DO, 1) EACH_WIDTH(DO, 2) EACH_WIDTH(DO, 3) EACH_WIDTH(DO, 4) EACH_WIDTH(DO, 5) EACH_WIDTH(DO, 6)

EACH_SIZE(TILE)

void TUNED(multiply_tile)(int rows, int vectors, quad *tile, sliver a, const quad *panel, int64_t depth) {
    static const tile_function sizes[] = {EACH_SIZE(ADDRESS)};
    sizes[4 * (rows - 1) + vectors - 1](tile, &a, panel, depth);
}

void TUNED(pack_rows)(quad *panel, const real *source, int64_t stride, int64_t depth, int64_t width) {
    for (int64_t k = 0; k < depth; k++)
#pragma GCC unroll 4
        for (int64_t q = 0; q < 4; q++)
            panel[k].v[q] = q * LANES < width ? load(source + k * stride + q * LANES, width - q * LANES) : splat(0);
}

/* The lanes of one half of a and of b, taken in turns. */
INLINE vec interleave(vec a, vec b, const int first) {
    ivec pick = {0};
#pragma GCC unroll 16
    for (int l = 0; l < LANES; l++) pick[l] = first + l / 2 + l % 2 * LANES;
#if defined(__clang__)
    vec both = {0};
    for (int l = 0; l < LANES; l++) both[l] = l % 2 ? b[pick[l] - LANES] : a[pick[l]];
    return both;
#else
    return __builtin_shuffle(a, b, pick);
#endif
}

/* A perfect shuffle of the rows, done log2(LANES) times, transposes a square. */
void TUNED(pack_columns)(quad *panel, int q, const real *source, int64_t stride, int64_t depth, int64_t rows) {
    for (int64_t k = 0; k < depth; k += LANES) {
        vec x[LANES], y[LANES];
#pragma GCC unroll 16
        for (int r = 0; r < LANES; r++) x[r] = r < rows ? load(source + r * stride + k, depth - k) : splat(0);
#pragma GCC unroll 4
        for (int round = 0; round < __builtin_ctz(LANES); round++) {
#pragma GCC unroll 16
            for (int r = 0; r < LANES; r++) y[r] = interleave(x[r / 2], x[r / 2 + LANES / 2], r % 2 * (LANES / 2));
#pragma GCC unroll 16
            for (int r = 0; r < LANES; r++) x[r] = y[r];
        }
#pragma GCC unroll 16
        for (int r = 0; r < LANES; r++)
            if (k + r < depth) panel[k + r].v[q] = x[r];
    }
}
