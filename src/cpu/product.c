#include "cpu/product.h"

#include "cpu/blas.h"
#include "cpu/tile.h"

#include <limits.h>

/* A block of b, DEPTH by BLOCK_WIDTH, is packed to stay in the second-level cache while slivers of a pass over it. */
enum { DEPTH = 256, BLOCK_WIDTH = 1536 / sizeof(real), SLAB = 8 * TILE_ROWS };
_Static_assert((BLOCK_WIDTH + SLAB) * sizeof(real) * DEPTH <= SEC_SCRATCH_BYTES, "a block and a slab fit the scratch");

typedef struct {
    int64_t first, depth; /* along k */
    int64_t left, width;  /* along n */
    quad *panels;
} block;

static void pack_block(const product *p, const block *b) {
    for (int64_t j = 0; j < b->width; j += PANEL_WIDTH) {
        quad *panel = b->panels + j / PANEL_WIDTH * b->depth;
        if (!p->b.transposed) TUNED(pack_rows)
        (panel, p->b.data + b->first * p->b.stride + b->left + j, p->b.stride, b->depth, b->width - j);
        for (int64_t q = 0, at = j; p->b.transposed && q < 4 && at < b->width; q++, at += LANES) TUNED(pack_columns)
        (panel, (int)q, p->b.data + (b->left + at) * p->b.stride + b->first, p->b.stride, b->depth, b->width - at);
    }
}

static void multiply_sliver(const product *p, const block *b, sliver a, int64_t top, int rows) {
    const bool adds = p->add || b->first;
    quad tile[TILE_ROWS];
    for (int64_t j = 0; j < b->width; j += PANEL_WIDTH) {
        const int64_t width = SEC_MIN(PANEL_WIDTH, b->width - j);
        real *c = p->c + top * p->c_stride + b->left + j;
        for (int r = 0; r < rows; r++)
            for (int64_t at = 0; at < width; at += 64 / sizeof(real)) __builtin_prefetch(c + r * p->c_stride + at, 1);
        TUNED(multiply_tile)(rows, vectors_in(width), tile, a, b->panels + j / PANEL_WIDTH * b->depth, b->depth);
        for (int r = 0; r < rows; r++, c += p->c_stride)
            for (int64_t q = 0, at = 0; at < width; q++, at += LANES)
                store(c + at, adds ? tile[r].v[q] + load(c + at, width - at) : tile[r].v[q], width - at);
    }
}

/* Columns of a transposed a are first gathered into a slab, since they lie far apart. */
static void multiply_block(const product *p, const block *b, real *slab) {
    for (int64_t top = 0; top < p->m; top += SLAB) {
        const int64_t height = SEC_MIN(SLAB, p->m - top);
        sliver a = {slab, 1, SLAB};
        if (!p->a.transposed) a = (sliver){p->a.data + top * p->a.stride + b->first, p->a.stride, 1};
        for (int64_t k = 0; p->a.transposed && k < b->depth; k++) {
            const real *row = p->a.data + (b->first + k) * p->a.stride + top;
            for (int64_t i = 0; i < height; i += LANES) {
                __builtin_prefetch(row + i + SLAB, 0, 2);
                store(slab + k * SLAB + i, load(row + i, height - i), height - i);
            }
        }
        for (int64_t done = 0, rows; done < height; done += rows, a.data += rows * a.row_step)
            multiply_sliver(p, b, a, top + done, (int)(rows = tile_height(height - done)));
    }
}

/* The size of each of the fewest equal parts, none above `most`, in multiples of `grain`. */
static int64_t even_part(int64_t count, int64_t most, int64_t grain) {
    const int64_t parts = (count + most - 1) / most;
    return round_up((count + parts - 1) / parts, grain);
}

static void multiply_own(const product *p, void *scratch) {
    const int64_t depth = even_part(p->k, DEPTH, 1), width = even_part(p->n, BLOCK_WIDTH, PANEL_WIDTH);
    for (int64_t first = 0; first < p->k; first += depth)
        for (int64_t left = 0; left < p->n; left += width) {
            const block b = {first, SEC_MIN(depth, p->k - first), left, SEC_MIN(width, p->n - left), scratch};
            pack_block(p, &b);
            multiply_block(p, &b, (real *)scratch + (int64_t)DEPTH * BLOCK_WIDTH);
        }
}

static void multiply_share(void *context, sec_member member) {
    product p = *(const product *)context;
    sec_range part = sec_share_of(member, SEC_MAX(p.m, p.n), p.m >= p.n ? 16 : PANEL_WIDTH);
    if (part.begin == part.end) return;
    if (p.m >= p.n) {
        p.a.data += part.begin * (p.a.transposed ? 1 : p.a.stride);
        p.c += part.begin * p.c_stride;
        p.m = part.end - part.begin;
    } else {
        p.b.data += part.begin * (p.b.transposed ? p.b.stride : 1);
        p.c += part.begin;
        p.n = part.end - part.begin;
    }
    if (!sec_team_uses_blas(member.team)) return multiply_own(&p, sec_team_scratch(member));
    BLAS_GEMM(CblasRowMajor, p.a.transposed ? CblasTrans : CblasNoTrans, p.b.transposed ? CblasTrans : CblasNoTrans,
              (int)p.m, (int)p.n, (int)p.k, 1, p.a.data, (int)p.a.stride, p.b.data, (int)p.b.stride, p.add ? 1 : 0, p.c,
              (int)p.c_stride);
}

int TUNED(multiply)(sec_team *team, product p) {
    if ((p.m | p.n | p.k | p.a.stride | p.b.stride | p.c_stride) > INT_MAX) return SECANT_UNSUPPORTED;
    sec_team_run(team, (double)p.m * (double)p.n * (double)p.k / LANES, multiply_share, &p);
    return 0;
}

typedef struct {
    matrix a;
    int64_t rows, columns;
    row_groups groups;
} row_sum;

static void sum_share(void *context, sec_member member) {
    const row_sum *s = context;
    const row_groups to = s->groups;
    const sec_range part = sec_share_of(member, s->columns, LANES);
    for (int64_t g = 0; g < to.count; g++)
        memset(to.sums + g * to.stride + part.begin, 0, (size_t)(part.end - part.begin) * sizeof(real));
    for (int64_t i = 0; i < s->rows; i++) {
        const real *row = s->a.data + i * s->a.stride;
        real *sums = to.sums + (to.of_row ? to.of_row[i] * to.stride : 0);
        for (int64_t j = part.begin; j < part.end; j += LANES)
            store(sums + j, load(sums + j, part.end - j) + load(row + j, part.end - j), part.end - j);
    }
}

void TUNED(sum_groups)(sec_team *team, matrix a, int64_t rows, int64_t columns, row_groups groups) {
    sec_team_run(team, (double)rows * (double)columns / 4, sum_share, &(row_sum){a, rows, columns, groups});
}

void TUNED(sum_rows)(sec_team *team, matrix a, int64_t rows, int64_t columns, real *sums) {
    TUNED(sum_groups)(team, a, rows, columns, (row_groups){NULL, 1, sums, 0});
}
