/* Large dense matrix products, shared among the team's threads. */
#ifndef SEC_CPU_PRODUCT_H
#define SEC_CPU_PRODUCT_H

#include "cpu/row_sum.h"
#include "cpu/team.h"
#include "cpu/tile.h"

/* A factor of a product. */
typedef struct {
    const real *data;
    int64_t stride;  /* between rows, as it lies in memory */
    bool transposed; /* the factor is the transpose of what lies in memory */
} matrix_factor;

/* c [m,n] = a [m,k] b [k,n] */
typedef struct {
    int64_t m;
    int64_t n;
    int64_t k;
    matrix_factor a;
    matrix_factor b;
    real *c;
    int64_t c_stride;
    bool accumulates;     /* c += a b */
    packed_row *packed_b; /* where several products have one b: what pack_right_factor has made of it; or NULL */

    /* If a is transposed, and this has `sums`, a's rows as they lie in memory are also summed by these groups. That is
     * cheap while the product has them in the cache. */
    row_groups groups_of_a;
} matrix_product;

/* Computes a product. Returns SECANT_UNSUPPORTED if a size is beyond CBLAS's int. */
#define multiply_matrices VARIANT_NAME(multiply_matrices)
int multiply_matrices(sec_team *team, matrix_product product);

/* Returns the size of `packed_b` for a b of [k,n]. */
#define packed_factor_bytes VARIANT_NAME(packed_factor_bytes)
size_t packed_factor_bytes(int64_t k, int64_t n);

/* Fills a product's `packed_b`. */
#define pack_right_factor VARIANT_NAME(pack_right_factor)
void pack_right_factor(sec_team *team, matrix_product product);

#endif
