/* The statistics by which the normalisations divide. */
#ifndef SEC_OPS_REFERENCE_MOMENTS_H
#define SEC_OPS_REFERENCE_MOMENTS_H

#include "ops/reference/helpers.h"

/* secant new: begin copy if mean_of is used */
/* Returns the mean of `count` elements that lie `stride` apart. */
static inline real mean_of(const real *x, int64_t count, int64_t stride) {
    real sum = 0;
    for (int64_t k = 0; k < count; k++) sum += x[k * stride];
    return may_round(sum / (real)count);
}

/* secant new: end copy */

/* secant new: begin copy if inverse_std_of is used */
/* Returns 1 / sqrt(variance + eps) of `count` elements that lie `stride` apart. The variance is the mean of
 * (x - mean)^2, with no Bessel correction. */
static inline real inverse_std_of(const real *x, int64_t count, int64_t stride, real mean, real eps) {
    real squares = 0;
    for (int64_t k = 0; k < count; k++) {
        const real deviation = x[k * stride] - mean;
        squares += deviation * deviation;
    }
    return may_round(1 / sqrt(squares / (real)count + eps));
}

/* secant new: end copy */

#endif
