/* Measures how noisy the backward pass itself is, by calling it at a few points along a direction.
 *
 * The third difference of a smooth gradient is next to nothing. What remains is backward's rounding, a kink, or detail
 * that is finer than the step, and each of those rightly makes it disagree with finite differences. Except at long
 * steps the point x itself is left out, so that a gradient that is wrong only there cannot excuse itself. */
#ifndef SEC_VERIFY_GRADIENT_BACKWARD_NOISE_H
#define SEC_VERIFY_GRADIENT_BACKWARD_NOISE_H

#include "verify/gradient/function.h"

/* Each array has an element for each element of x. */
typedef struct {
    sec_function *function;
    double *latest;      /* the latest measurement */
    double *mean_square; /* of the measurements since the last reset, since any one may be small by luck */
    int measurements;

    double *point;    /* where backward is called */
    double *gradient; /* what it gives there */
} sec_backward_noise;

int sec_backward_noise_open(sec_backward_noise *noise, sec_function *function, sec_pool *pool);

static inline void sec_backward_noise_reset(sec_backward_noise *noise) {
    noise->measurements = 0;
}

/* Adds a measurement along a direction that was drawn with a step of the given size. */
int sec_backward_noise_measure(sec_backward_noise *noise, const double *direction, double step_size,
                               const double *upstream);

/* Returns the noise of element i, whose gradient at x is given. It is NaN if backward gave NaN nearby. */
double sec_backward_noise_at(const sec_backward_noise *noise, int64_t i, double gradient);

#endif
