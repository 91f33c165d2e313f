/* An extent is the length of an axis, as an expression in a signature's dimensions, such as "4*h+1". */
#ifndef SEC_OPS_EXTENT_H
#define SEC_OPS_EXTENT_H

#include <stdbool.h>
#include <stdint.h>

enum { SEC_MAX_TERMS = 4, SEC_MAX_FACTORS = 4 };

/* coefficient * (a product of dimensions) / divisor */
typedef struct sec_term {
    int64_t coefficient;
    int64_t divisor;
    int factors;
    int8_t dim[SEC_MAX_FACTORS]; /* positions among the signature's dimensions */
} sec_term;

/* A sum of terms. */
typedef struct {
    int terms;
    sec_term term[SEC_MAX_TERMS];
} sec_extent;

/* Returns the value of an extent, given the size of each dimension; 0 for a negative sum, and -1 on overflow. */
int64_t sec_extent_value(const sec_extent *extent, const int64_t *dims);

/* Whether a dimension occurs in an extent. */
bool sec_extent_uses(const sec_extent *extent, int dim);

/* For an extent k*d, returns the dimension d and puts k in `blocks`. Returns -1 for any other extent. */
int sec_extent_dim(const sec_extent *extent, int64_t *blocks);

#endif
