/* How far a stored tensor `a` is from a reference `b`, gathered block by block. */
#ifndef SEC_VERIFY_COMPARE_DISTANCE_H
#define SEC_VERIFY_COMPARE_DISTANCE_H

#include "core/dtype.h"

/* Two values match if |a - b| <= atol + rtol |b| + rounding, or if they are at most `ulps` units in the last place
 * apart. Where the float types differ, the rounding is half an ULP of the narrower type; otherwise it is 0. Two
 * integers match only if they are equal. */
typedef struct {
    double rtol;
    double atol;
    double ulps;
    bool nan_equal;
} sec_tolerance;

typedef struct {
    /* The caller sets these, and starts the rest at zero. Both dtypes are complex, or neither is. */
    secant_dtype a_dtype;
    secant_dtype b_dtype;
    sec_tolerance tolerance;

    int64_t mismatches;
    int64_t nonfinite_mismatches; /* the mismatches in which either element is a NaN or Inf */
    double max_abs;               /* the largest |a - b| */
    double max_ulps;
    double worst_error; /* the largest |a - b| of a mismatch, or of any element while there is no mismatch */

    /* Sums over the pairs in which both values are finite. */
    long double sum_error_squared; /* (a - b)^2 */
    long double sum_b_squared;     /* b^2 */
    long double sum_error_times_b; /* (a - b) b */
} sec_distance;

/* Compares a further `count` elements of each tensor. If one of them sets a new `worst_error`, returns its index among
 * these elements, and otherwise -1. */
int64_t sec_distance_add(sec_distance *distance, const void *a, const void *b, int64_t count);

/* Adds the distance of later elements. Returns whether that has the new `worst_error`. */
bool sec_distance_merge(sec_distance *total, const sec_distance *later);

/* Returns |a - b| / |b| in the L2 norm. */
double sec_distance_relative(const sec_distance *distance);

/* Returns the largest |a - b| that the tolerance allows between two values, leaving its `ulps` aside. */
double sec_distance_bound(const sec_distance *distance, double a, double b);

#endif
