/* How large the values of an array are. */
#ifndef SEC_VERIFY_COMPARE_MAGNITUDE_H
#define SEC_VERIFY_COMPARE_MAGNITUDE_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the median magnitude of the values that are finite and not zero, or 0 if there are none. For a long array it
 * is the median of an evenly spaced sample. */
double sec_typical_magnitude(const double *values, int64_t count);

/* Returns the largest magnitude of the finite values, or 0 if there are none. */
double sec_largest_magnitude(const double *values, int64_t count);

bool sec_has_nan(const double *values, int64_t count);

#endif
