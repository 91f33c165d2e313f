/* Large dense matrix products, shared among the team's threads. */
#ifndef SEC_CPU_PRODUCT_H
#define SEC_CPU_PRODUCT_H

#include "cpu/team.h"
#include "cpu/tier.h"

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
    bool accumulates; /* c += a b */
} matrix_product;

/* Computes a product. Returns SECANT_UNSUPPORTED if a size is beyond CBLAS's int. */
#define multiply_matrices VARIANT_NAME(multiply_matrices)
int multiply_matrices(sec_team *team, matrix_product product);

#endif
