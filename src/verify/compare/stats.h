/* Statistics of a tensor's values, gathered block by block in any order. */
#ifndef SEC_VERIFY_COMPARE_STATS_H
#define SEC_VERIFY_COMPARE_STATS_H

#include "core/dtype.h"

/* A double holds every integer whose magnitude is below this. */
#define SEC_EXACT_INTEGER_LIMIT 0x1p53

typedef enum { SEC_NAN, SEC_POSINF, SEC_NEGINF, SEC_NONFINITE_KINDS } sec_nonfinite_kind;

/* Starts as {0}. A complex number counts as its magnitude. */
typedef struct {
    /* Counts of values. */
    int64_t finite;
    int64_t zeros;
    int64_t nonfinite[SEC_NONFINITE_KINDS];

    /* Of the finite values only. They are long doubles because those hold 64-bit integers exactly. */
    long double min;
    long double max;
    long double mean;
    long double squared_deviations; /* the sum of (x - mean)^2 */
} sec_stats;

/* Adds `count` values to the statistics. For each kind of non-finite value, `first_nonfinite` gets the index of the
 * first among these values, or -1 if there is none. */
void sec_stats_add(sec_stats *stats, const void *values, secant_dtype dtype, int64_t count,
                   int64_t first_nonfinite[SEC_NONFINITE_KINDS]);

/* Adds the statistics of other values. */
void sec_stats_merge(sec_stats *total, const sec_stats *part);

/* Returns the population standard deviation of the finite values. */
double sec_stats_std(const sec_stats *stats);

/* Adds the finite ones of `count` values to a histogram, whose `bin_count` equal bins reach from the minimum of
 * `stats` to its maximum. */
void sec_stats_add_to_histogram(const sec_stats *stats, const void *values, secant_dtype dtype, int64_t count,
                                int bin_count, double *histogram);

/* Returns values[index] with nothing lost. The dtype must not be complex. */
long double sec_exact_value(const void *values, secant_dtype dtype, int64_t index);

#endif
