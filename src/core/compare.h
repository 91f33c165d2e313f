/* The one comparator. */
#ifndef SEC_CORE_COMPARE_H
#define SEC_CORE_COMPARE_H

#include <math.h>
#include <stdbool.h>

/* How far apart two values are: 0 for like infinities, and infinite for a NaN or any other non-finite pair. */
static inline double sec_error(double got, double expected) {
    if (isfinite(got) && isfinite(expected)) return fabs(got - expected);
    return got == expected ? 0 : INFINITY;
}

/* Passes only on a finite error <= bound, so that a NaN on either side fails. */
static inline bool sec_within(double error, double bound) { return error <= bound && error < INFINITY; }

static inline bool sec_agree(double got, double expected, double bound) {
    return sec_within(sec_error(got, expected), bound);
}

#endif
