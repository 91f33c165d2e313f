/* A heat map: a small grid that shows where a tensor is wrong. The tensor's last axis runs across and all others down,
 * and each cell shows the worst of the elements that fall into it. */
#ifndef SEC_VERIFY_COMPARE_HEAT_H
#define SEC_VERIFY_COMPARE_HEAT_H

#include <stdint.h>

enum { SEC_HEAT_ROWS = 32, SEC_HEAT_COLUMNS = 64 };

typedef struct {
    /* A line for each row; empty if there is no map. A cell is 9 for the largest error, falls to 0 for one that is a
     * million times smaller, and is x for one that is not finite. */
    char cells[SEC_HEAT_ROWS * (SEC_HEAT_COLUMNS + 1) + 1];
    double largest_error;
    char shape[128];
} sec_heat;

/* With no `expected` values, it shows the elements that are not finite. `bound` may be NULL; an element whose bound is
 * infinite is not known to be wrong. */
void sec_heat_draw(sec_heat *heat, int rank, const int64_t *shape, const double *got, const double *expected,
                   const double *bound);

#endif
