/* Finding the distinct rows of a matrix. The output of an embedding has no more of them than there are symbols, so a
 * product with it need only be taken over those. */
#ifndef SEC_CPU_DISTINCT_H
#define SEC_CPU_DISTINCT_H

#include "cpu/tier.h"

/* Enough for a vocabulary of bytes. */
enum { MAX_DISTINCT_ROWS = 256 };

/* Returns the most distinct rows that are worth finding among `rows`: they must at least halve the work. */
static inline int64_t distinct_row_limit(int64_t rows) {
    return SEC_MIN(rows / 2, MAX_DISTINCT_ROWS);
}

/* Copies the distinct rows of x [rows,width] to `distinct` [distinct_row_limit(rows),width], such that row n of x has
 * the bits of row distinct_index[n] there. Returns their count, or 0 if there are more than the limit. */
#define find_distinct_rows VARIANT_NAME(find_distinct_rows)
int32_t find_distinct_rows(const real *x, int64_t rows, int64_t width, real *distinct, int32_t *distinct_index);

#endif
