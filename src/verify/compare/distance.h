/* How far apart two stored tensors are, gathered block by block. The second is the reference. */
#ifndef SEC_VERIFY_COMPARE_DISTANCE_H
#define SEC_VERIFY_COMPARE_DISTANCE_H

#include "core/dtype.h"

/* Values match if |a - b| <= atol + rtol |b| + rounding, or if they are at most `ulps` apart. The rounding is half a
 * unit of the narrower type where float types differ. Two integers match only if they are equal. */
typedef struct {
    double rtol, atol, ulps;
    bool nan_equal;
} sec_tolerance;

/* Starts as {.dtype = ..., .tolerance = ...}. Both types are complex, or neither is. */
typedef struct {
    secant_dtype dtype[2];
    sec_tolerance tolerance;
    int64_t mismatches, nonfinite; /* elements; the second are those with a NaN or Inf */
    double max_abs, max_ulps;
    double worst;                         /* the largest error of a mismatch, or of all if there is none */
    long double errors, squares, product; /* sums of (a-b)^2, b^2 and (a-b) b, over finite pairs */
} sec_distance;

/* Returns the place in the block of an element that is the worst so far, or -1. */
int64_t sec_distance_add(sec_distance *distance, const void *a, const void *b, int64_t count);

/* |a - b| / |b| in the L2 norm. */
double sec_distance_relative(const sec_distance *distance);

/* What the tolerance allows between these two, leaving ULPs aside. */
double sec_distance_bound(const sec_distance *distance, double a, double b);

#endif
