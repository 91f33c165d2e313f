/* Sums over the rows of a matrix, shared among the team's threads. Rows are added in order, whatever the team's
 * size. */
#ifndef SEC_CPU_ROW_SUM_H
#define SEC_CPU_ROW_SUM_H

#include "cpu/team.h"
#include "cpu/tier.h"

/* A row-major matrix, [rows,columns]. */
typedef struct {
    const real *data;
    int64_t rows;
    int64_t columns;
    int64_t stride; /* between rows */
} row_matrix;

/* A division of a matrix's rows into groups, and the place for each group's sum. */
typedef struct {
    int64_t count;
    const int32_t *group_of_row; /* [rows], or NULL if all are in group 0 */
    real *sums;                  /* [count,columns] */
    int64_t stride;              /* between the rows of `sums` */
} row_groups;

/* sums[j] = sum_i x[i,j] */
#define sum_rows VARIANT_NAME(sum_rows)
void sum_rows(sec_team *team, row_matrix x, real *sums);

/* groups.sums[g,j] = the sum of x[i,j] over the rows i in group g */
#define sum_rows_by_group VARIANT_NAME(sum_rows_by_group)
void sum_rows_by_group(sec_team *team, row_matrix x, row_groups groups);

/* Does a piece of that in the calling thread: some of the rows, in some of the columns. The pieces of a column must be
 * taken in the order of their rows. */
#define sum_piece_by_group VARIANT_NAME(sum_piece_by_group)
void sum_piece_by_group(row_matrix x, row_groups groups, sec_index_range rows, sec_index_range columns);

#endif
