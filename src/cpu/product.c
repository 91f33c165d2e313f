#include "cpu/product.h"

#include "cpu/blas.h"
#include "cpu/vector.h"

#include <limits.h>

static void multiply_share(void *context, sec_member member) {
    product p = *(const product *)context;
    sec_range part = sec_share_of(member, SEC_MAX(p.m, p.n), 16);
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
    real *sums;
} row_sum;

static void sum_share(void *context, sec_member member) {
    const row_sum *s = context;
    sec_range part = sec_share_of(member, s->columns, LANES);
    memset(s->sums + part.begin, 0, (size_t)(part.end - part.begin) * sizeof(real));
    for (int64_t i = 0; i < s->rows; i++)
        for (int64_t j = part.begin; j < part.end; j += LANES) {
            int64_t n = part.end - j;
            store(s->sums + j, load(s->sums + j, n) + load(s->a.data + i * s->a.stride + j, n), n);
        }
}

void TUNED(sum_rows)(sec_team *team, matrix a, int64_t rows, int64_t columns, real *sums) {
    sec_team_run(team, (double)rows * (double)columns / 4, sum_share, &(row_sum){a, rows, columns, sums});
}
