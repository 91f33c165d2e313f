/* A sparse embedding's table has far more rows than one call uses. Only those in use are copied to the host, as a small
 * table of their own, and the others are only hashed, to see that the call leaves them as they were. */
#ifndef SEC_TRAIN_INSTRUMENT_TABLE_ROWS_H
#define SEC_TRAIN_INSTRUMENT_TABLE_ROWS_H

#include "train/graph/graph.h"

typedef struct {
    double *row; /* ascending; NULL if the whole table is used */
    int64_t count;
} sec_table_rows;

/* Returns whether a node only moves some rows out of a table, or into one. */
bool sec_moves_table_rows(const sec_node *node);

/* Gives the distinct rows among some indices, and replaces each index by its position among those. */
int sec_table_rows_renumber(double *indices, int64_t count, sec_pool *pool, sec_table_rows *rows);

/* Copies those rows of a table on the device to `values`, and gives a hash of all its others. */
int sec_table_rows_fetch(sec_graph *graph, const secant_tensor *table, const sec_table_rows *rows, double *values,
                         uint64_t *hash_of_others);

#endif
