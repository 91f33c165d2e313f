/* The distinct rows of a matrix. What an embedding hands on has few, so a product with it need only take those. */
#ifndef SEC_CPU_DISTINCT_H
#define SEC_CPU_DISTINCT_H

#include "cpu/product.h"

enum { MOST_DISTINCT = 256 };

/* The most distinct rows that are worth telling apart among so many. */
static inline int64_t distinct_room(int64_t rows) { return SEC_MIN(rows / 2, MOST_DISTINCT); }

/* Copies the distinct rows of x [rows,width] to `kept`, and the place of each row among them to `place`. Returns
 * their count, or 0 if they outgrow the room. */
int32_t TUNED(find_distinct)(const real *x, int64_t rows, int64_t width, real *kept, int32_t *place);

#endif
