/* Matrix products. Each thread takes some rows or columns of c, and computes them through the BLAS or through our own
 * micro-kernel.
 *
 * Our own product is blocked for the caches. A block of b is packed into panels, which stay in the second-level cache
 * while all the rows of a pass over them, a band at a time. */
#include "cpu/product.h"

#include "cpu/blas.h"

#include <limits.h>

#if defined(SEC_REAL_F32)
#define BLAS_GEMM cblas_sgemm
#else
#define BLAS_GEMM cblas_dgemm
#endif

enum {
    BLOCK_WORDS = 256, /* the most words in a column of a block of b */
    BLOCK_DEPTH = BLOCK_WORDS * FACTORS_PER_WORD,
    BLOCK_WIDTH = 1536 / sizeof(real),      /* the most columns of b in a block, which then takes 384 KiB */
    TILES_PER_BAND = 8,                     /* one above the other */
    BAND_ROWS = TILES_PER_BAND * TILE_ROWS, /* the most rows of a in a band */
    ELEMENTS_PACKED_PER_CYCLE = 4,          /* roughly, which decides only how many threads pack */
    ROW_GRANULARITY = 16,                   /* threads divide the rows of c at multiples of this */
};

_Static_assert((BLOCK_WIDTH + BAND_ROWS) * sizeof(real) * BLOCK_WORDS <= SEC_SCRATCH_BYTES,
               "a block of b and a band of a fit a thread's scratch memory");

/* The rows of b from first_k on, and its columns from first_column on, [depth,width]. */
typedef struct {
    int64_t first_k;
    int64_t depth;
    int64_t first_column;
    int64_t width;
    packed_row *panels;
    int64_t panel_stride; /* in packed rows */
} packed_block;

/* Returns the panel that starts at column j of a block. */
static packed_row *panel_at(const packed_block *block, int64_t j) {
    return block->panels + j / PANEL_WIDTH * block->panel_stride;
}

static void pack_block(const matrix_factor *b, const packed_block *block) {
    if (b->transposed) {
        const real *source = b->data + block->first_column * b->stride + block->first_k;
        for (int64_t j = 0; j < block->width; j += SIMD_LANES) {
            const int vector = (int)(j % PANEL_WIDTH / SIMD_LANES);
            pack_transposed(panel_at(block, j), vector, source + j * b->stride, b->stride, block->depth,
                            block->width - j);
        }
    } else {
        const real *source = b->data + block->first_k * b->stride + block->first_column;
        for (int64_t j = 0; j < block->width; j += PANEL_WIDTH)
            pack_panel(panel_at(block, j), source + j, b->stride, block->depth, block->width - j);
    }
}

/* A piece of a matrix as it lies in memory, [rows,width], which several tiles prefetch between them. */
typedef struct {
    const real *next_row; /* the first that no tile has taken */
    int64_t rows;         /* that remain */
    int64_t width;
    int64_t stride;
    int64_t rows_per_tile;
} prefetch_region;

/* Returns the first element of a's band from `first_row` on that meets a block. */
static const real *corner_of_band(const matrix_factor *a, const packed_block *block, int64_t first_row) {
    if (a->transposed) return a->data + block->first_k * a->stride + first_row;
    return a->data + first_row * a->stride + block->first_k;
}

/* Returns the piece of a that the band from `first_row` on will read, to be prefetched by the tiles of the band before
 * it. Past the last band it is empty. */
static prefetch_region region_of_band(const matrix_product *product, const packed_block *block, int64_t first_row) {
    const matrix_factor *a = &product->a;
    const int64_t band_rows = SEC_MIN(BAND_ROWS, product->m - first_row);
    if (band_rows == 0) return (prefetch_region){0};

    prefetch_region region = {
        .next_row = corner_of_band(a, block, first_row),
        .rows = a->transposed ? block->depth : band_rows,
        .width = a->transposed ? band_rows : block->depth,
        .stride = a->stride,
    };

    const int64_t tiles = TILES_PER_BAND * divide_rounding_up(block->width, PANEL_WIDTH);
    region.rows_per_tile = divide_rounding_up(region.rows, tiles);
    return region;
}

/* Moves one tile's share of a region to that tile's list. */
ALWAYS_INLINE void take_share_of_region(prefetch_list *list, prefetch_region *region) {
    const int64_t rows = SEC_MIN(region->rows_per_tile, region->rows);
    for (int64_t r = 0; r < rows; r++) {
        add_lines_to_read(list, region->next_row, region->width);
        region->next_row += region->stride;
    }
    region->rows -= rows;
}

/* Writes or adds the first `width` elements of each of a tile's rows to c. */
ALWAYS_INLINE void store_tile(real *c, int64_t c_stride, const packed_row *tile, int rows, int64_t width,
                              bool accumulates) {
    for (int r = 0; r < rows; r++) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < width; j += SIMD_LANES) {
            real *place = c + r * c_stride + j;
            const vec sum = tile[r].vectors[j / SIMD_LANES];
            vec_store(place, accumulates ? sum + vec_load(place, width - j) : sum, width - j);
        }
    }
}

/* Multiplies at most TILE_ROWS rows of a, which start at `first_row`, by a whole block. */
static void multiply_rows_by_block(const matrix_product *product, const packed_block *block, left_operand a,
                                   int64_t first_row, int rows, prefetch_region *next_band) {
    const bool accumulates = product->accumulates || block->first_k > 0;
    const int64_t c_stride = product->c_stride;
    packed_row tile[TILE_ROWS];

    for (int64_t j = 0; j < block->width; j += PANEL_WIDTH) {
        const int64_t width = SEC_MIN(PANEL_WIDTH, block->width - j);
        real *c = product->c + first_row * c_stride + block->first_column + j;

        prefetch_list upcoming;
        start_prefetch_list(&upcoming);
        for (int r = 0; r < rows; r++) add_lines_to_write(&upcoming, c + r * c_stride, width);
        take_share_of_region(&upcoming, next_band);

        multiply_tile(rows, panel_vectors_used(width), tile, a, panel_at(block, j), block->depth, &upcoming);
        if (width == PANEL_WIDTH) /* as a constant, it needs no masks */
            store_tile(c, c_stride, tile, rows, PANEL_WIDTH, accumulates);
        else
            store_tile(c, c_stride, tile, rows, width, accumulates);
    }
}

/* Returns the band of a, `rows` high from `first_row` on, that meets a block. Its words are first gathered into
 * `buffer`, which has room for BLOCK_WORDS by BAND_ROWS, if they are pairs, or if they lie far apart. */
static left_operand band_of(const matrix_factor *a, const packed_block *block, int64_t first_row, int64_t rows,
                            real *buffer) {
    const int64_t words = words_for(block->depth);
    const real *corner = corner_of_band(a, block, first_row);
    if (!a->transposed) {
        if (FACTORS_PER_WORD == 1) return (left_operand){.data = corner, .row_stride = a->stride, .depth_stride = 1};

        for (int64_t r = 0; r < rows; r++) pack_row(buffer + r * words, corner + r * a->stride, block->depth);
        return (left_operand){.data = buffer, .row_stride = words, .depth_stride = 1};
    }

    for (int64_t word = 0; word < words; word++) {
        for (int64_t i = 0; i < rows; i += SIMD_LANES) {
            const vec column = load_words_across(corner + i, rows - i, a->stride, block->depth, word);
            vec_store(buffer + word * BAND_ROWS + i, column, rows - i);
        }
    }
    return (left_operand){.data = buffer, .row_stride = 1, .depth_stride = BAND_ROWS};
}

/* Returns a transposed a as it lies in memory. */
static row_matrix stored_a(const matrix_product *product) {
    return (row_matrix){
        .data = product->a.data, .rows = product->k, .columns = product->m, .stride = product->a.stride};
}

/* Adds a band to any sums of `groups_of_a`, when it meets its first block. */
static void sum_band(const matrix_product *product, const packed_block *block, sec_index_range band) {
    if (!product->groups_of_a.sums || block->first_column > 0) return;

    const sec_index_range depth = {.begin = block->first_k, .end = block->first_k + block->depth};
    sum_piece_by_group(stored_a(product), product->groups_of_a, depth, band);
}

/* Multiplies all the rows of a by a block. */
static void multiply_by_block(const matrix_product *product, const packed_block *block, real *band_buffer) {
    for (int64_t band_begin = 0; band_begin < product->m; band_begin += BAND_ROWS) {
        const int64_t band_end = SEC_MIN(band_begin + BAND_ROWS, product->m);
        left_operand a = band_of(&product->a, block, band_begin, band_end - band_begin, band_buffer);
        sum_band(product, block, (sec_index_range){.begin = band_begin, .end = band_end});
        prefetch_region next_band = region_of_band(product, block, band_end);

        int64_t row = band_begin;
        while (row < band_end) {
            const int rows = next_tile_height(band_end - row);
            multiply_rows_by_block(product, block, a, row, rows, &next_band);
            a.data += rows * a.row_stride;
            row += rows;
        }
    }
}

/* Returns the size that cuts `count` into the fewest parts of at most `limit`, as evenly as `granularity` allows. */
static int64_t even_part_size(int64_t count, int64_t limit, int64_t granularity) {
    const int64_t parts = divide_rounding_up(count, limit);
    return round_up(divide_rounding_up(count, parts), granularity);
}

static int64_t block_depth(int64_t k) {
    return even_part_size(k, BLOCK_DEPTH, 1);
}

/* Returns the packed rows in one panel of a `packed_b`, which runs through all rows of b, block after block. */
static int64_t whole_panel_rows(int64_t k) {
    return divide_rounding_up(k, block_depth(k)) * words_for(block_depth(k));
}

/* Returns the block of b that starts at [first_k,first_column], and is at most `width` wide. It lies in `packed_b` if
 * there is one, and otherwise in `scratch`. */
static packed_block block_at(const matrix_product *product, int64_t first_k, int64_t first_column, int64_t width,
                             void *scratch) {
    const int64_t full_depth = block_depth(product->k);
    packed_block block = {
        .first_k = first_k,
        .depth = SEC_MIN(full_depth, product->k - first_k),
        .first_column = first_column,
        .width = SEC_MIN(width, product->n - first_column),
    };

    if (product->packed_b) {
        block.panel_stride = whole_panel_rows(product->k);
        const int64_t rows_above = first_k / full_depth * words_for(full_depth);
        block.panels = product->packed_b + first_column / PANEL_WIDTH * block.panel_stride + rows_above;
    } else {
        block.panel_stride = words_for(block.depth);
        block.panels = scratch;
    }
    return block;
}

static void multiply_with_micro_kernel(const matrix_product *product, void *scratch) {
    const int64_t width = even_part_size(product->n, BLOCK_WIDTH, PANEL_WIDTH);
    real *band_buffer = (real *)scratch + (int64_t)BLOCK_WORDS * BLOCK_WIDTH;

    for (int64_t first_k = 0; first_k < product->k; first_k += block_depth(product->k)) {
        for (int64_t first_column = 0; first_column < product->n; first_column += width) {
            const packed_block block = block_at(product, first_k, first_column, width, scratch);
            if (!product->packed_b) pack_block(&product->b, &block);
            multiply_by_block(product, &block, band_buffer);
        }
    }
}

static void multiply_with_blas(const matrix_product *product) {
    const matrix_factor *a = &product->a;
    const matrix_factor *b = &product->b;
    const real alpha = 1;
    const real beta = product->accumulates ? 1 : 0;

    BLAS_GEMM(CblasRowMajor, a->transposed ? CblasTrans : CblasNoTrans, b->transposed ? CblasTrans : CblasNoTrans,
              (int)product->m, (int)product->n, (int)product->k, alpha, a->data, (int)a->stride, b->data,
              (int)b->stride, beta, product->c, (int)product->c_stride);
}

static bool goes_to_blas(const sec_team *team, const matrix_product *product) {
    return sec_team_uses_blas(team) && FACTORS_PER_WORD == 1 && !product->packed_b;
}

/* Threads divide the rows of c or, if it has more of those, the columns. */
static bool is_shared_by_rows(const matrix_product *product) {
    return product->m >= product->n;
}

/* Returns the part of a product that falls to one thread. */
static matrix_product share_of_product(const matrix_product *whole, sec_team_member member) {
    matrix_product share = *whole;
    if (is_shared_by_rows(whole)) {
        const sec_index_range rows = sec_team_share(member, whole->m, ROW_GRANULARITY);
        share.m = rows.end - rows.begin;
        if (share.m == 0) return share;
        share.a.data += rows.begin * (whole->a.transposed ? 1 : whole->a.stride);
        share.c += rows.begin * whole->c_stride;
        if (share.groups_of_a.sums) share.groups_of_a.sums += rows.begin;
    } else {
        const sec_index_range columns = sec_team_share(member, whole->n, PANEL_WIDTH);
        share.n = columns.end - columns.begin;
        if (share.n == 0) return share;
        share.b.data += columns.begin * (whole->b.transposed ? whole->b.stride : 1);
        share.c += columns.begin;
        if (share.packed_b) share.packed_b += columns.begin / PANEL_WIDTH * whole_panel_rows(whole->k);
    }
    return share;
}

static void multiply_job(void *context, sec_team_member member) {
    const matrix_product share = share_of_product(context, member);
    if (share.m == 0 || share.n == 0) return;

    if (goes_to_blas(member.team, &share))
        multiply_with_blas(&share);
    else
        multiply_with_micro_kernel(&share, sec_team_scratch(member));
}

int multiply_matrices(sec_team *team, matrix_product product) {
    const int64_t sizes[] = {product.m, product.n, product.k, product.a.stride, product.b.stride, product.c_stride};
    for (int i = 0; i < SEC_COUNT(sizes); i++)
        if (sizes[i] > INT_MAX) return SECANT_UNSUPPORTED;

    /* The sums need a pass of their own if the BLAS takes the product, or if every thread goes through all of a. */
    if (product.groups_of_a.sums && (goes_to_blas(team, &product) || !is_shared_by_rows(&product))) {
        sum_rows_by_group(team, stored_a(&product), product.groups_of_a);
        product.groups_of_a.sums = NULL;
    }

    const double cycles = (double)product.m * (double)product.n * (double)product.k / SIMD_LANES;
    sec_team_run(team, cycles, multiply_job, &product);
    return 0;
}

size_t packed_factor_bytes(int64_t k, int64_t n) {
    return bytes_of_reals(whole_panel_rows(k) * round_up(n, PANEL_WIDTH));
}

static void pack_job(void *context, sec_team_member member) {
    const matrix_product *product = context;
    const sec_index_range columns = sec_team_share(member, product->n, PANEL_WIDTH);
    if (columns.begin == columns.end) return;

    for (int64_t first_k = 0; first_k < product->k; first_k += block_depth(product->k)) {
        const packed_block block = block_at(product, first_k, columns.begin, columns.end - columns.begin, NULL);
        pack_block(&product->b, &block);
    }
}

void pack_right_factor(sec_team *team, matrix_product product) {
    const double cycles = (double)product.k * (double)product.n / ELEMENTS_PACKED_PER_CYCLE;
    sec_team_run(team, cycles, pack_job, &product);
}
