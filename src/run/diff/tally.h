/* Sums of how tensors differ: over all of them, by layer, and by kind of parameter. */
#ifndef SEC_RUN_DIFF_TALLY_H
#define SEC_RUN_DIFF_TALLY_H

#include "run/diff/ranking.h"

#include <jansson.h>

typedef struct {
    const char *name;
    int64_t tensors;
    int64_t differing; /* of those that both files have */
    int64_t only_in[2];
    int64_t nonfinite; /* of those that differ */

    /* Over the floats that are finite in both. */
    long double sum_error_squared;
    long double sum_b_squared;
    long double sum_error_times_b;
} sec_tally;

/* In the order in which their first tensors came. */
typedef struct {
    sec_tally *tally;
    int64_t count;
    json_t *position_of_name;
} sec_tally_table;

/* It starts as {0}. */
typedef struct {
    sec_tally model;
    sec_tally training_state; /* such as an optimiser's, which the tables leave out */
    sec_tally_table by_layer;
    sec_tally_table by_kind;
    sec_pool pool;
} sec_tallies;

/* Adds the tally of one tensor, which has its name. */
int sec_tallies_add(sec_tallies *tallies, const sec_tally *tensor);

void sec_tallies_free(sec_tallies *tallies);

/* Returns |a - b| / |b| in the L2 norm. */
double sec_tally_distance(const sec_tally *tally);

/* Returns 1 less the cosine of the angle between a and b, or NaN if either is zero. */
double sec_tally_cosine_gap(const sec_tally *tally);

#endif
