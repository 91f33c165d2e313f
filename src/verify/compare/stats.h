/* Statistics of a tensor, gathered block by block in any order. */
#ifndef SEC_VERIFY_COMPARE_STATS_H
#define SEC_VERIFY_COMPARE_STATS_H

#include "core/dtype.h"

enum { SEC_NAN, SEC_POSINF, SEC_NEGINF, SEC_NONFINITE_KINDS };

/* Starts as {0}. A complex number counts by its magnitude. Integers of 64 bits are exact in a long double. */
typedef struct {
    int64_t finite, zeros, nonfinite[SEC_NONFINITE_KINDS];
    long double min, max, mean, squares; /* of the finite values; `squares` is about the mean */
} sec_stats;

/* Gives the place in this block of its first value of each kind that is not finite, or -1. */
void sec_stats_add(sec_stats *stats, const void *values, secant_dtype dtype, int64_t count,
                   int64_t first[SEC_NONFINITE_KINDS]);

/* Adds the finite values to a histogram of `bins` equal steps from the least to the greatest. */
void sec_stats_bin(const sec_stats *stats, const void *values, secant_dtype dtype, int64_t count, int bins,
                   double *counts);

/* The value of an element of a real type, with nothing lost. */
long double sec_exact_value(const void *values, secant_dtype dtype, int64_t index);

/* The population's standard deviation. */
double sec_stats_std(const sec_stats *stats);

#endif
