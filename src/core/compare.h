/* The comparator. Every comparison with a tolerance goes through it, so that a NaN can never pass. */
#ifndef SEC_CORE_COMPARE_H
#define SEC_CORE_COMPARE_H

#include <math.h>
#include <stdbool.h>

/* Returns how far apart two values are: 0 for infinities of one sign, and infinity for any other pair with a NaN or an
 * infinity in it. */
static inline double sec_error(double got, double expected) {
    if (isfinite(got) && isfinite(expected)) return fabs(got - expected);
    return got == expected ? 0 : INFINITY;
}

/* Whether an error is finite and at most the bound. A NaN on either side gives false. */
static inline bool sec_within(double error, double bound) {
    return error <= bound && error < INFINITY;
}

/* Whether two values are at most `bound` apart. */
static inline bool sec_agree(double got, double expected, double bound) {
    return sec_within(sec_error(got, expected), bound);
}

#endif
