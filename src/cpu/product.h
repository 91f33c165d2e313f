/* Large dense products and column sums, shared among the team's threads. */
#ifndef SEC_CPU_PRODUCT_H
#define SEC_CPU_PRODUCT_H

#include "cpu/tier.h"

/* Row-major with `stride` between rows, as it lies in memory; `transposed` says how it is used. */
typedef struct {
    const real *data;
    int64_t stride;
    bool transposed;
} matrix;

/* c [m,n] = a [m,k] b [k,n], plus what c held if `add` is set. */
typedef struct {
    int64_t m, n, k;
    matrix a, b;
    real *c;
    int64_t c_stride;
    bool add;
} product;

/* SECANT_UNSUPPORTED if a size is beyond CBLAS's int. */
int TUNED(multiply)(sec_team *team, product p);

/* sums[j] = sum_i a[i,j] */
void TUNED(sum_rows)(sec_team *team, matrix a, int64_t rows, int64_t columns, real *sums);

/* Row i belongs to the group of_row[i], whose sum lies at sums + group * stride. */
typedef struct {
    const int32_t *of_row;
    int64_t count;
    real *sums;
    int64_t stride;
} row_groups;

void TUNED(sum_groups)(sec_team *team, matrix a, int64_t rows, int64_t columns, row_groups groups);

#endif
