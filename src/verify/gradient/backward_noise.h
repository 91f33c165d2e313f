/* Measures how noisy the backward pass itself is, by calling it at a few points along a direction.
 *
 * A high difference of a smooth gradient is next to nothing. What remains is backward's rounding, a kink, or detail
 * that is finer than the step, and each of those rightly makes it disagree with finite differences. Except at long
 * steps the point x itself is left out, so that a gradient that is wrong only there cannot excuse itself. */
#ifndef SEC_VERIFY_GRADIENT_BACKWARD_NOISE_H
#define SEC_VERIFY_GRADIENT_BACKWARD_NOISE_H

#include "verify/gradient/step.h"

/* Each array has an element for each element of x. */
typedef struct {
    sec_function *function;
    double *latest;        /* the latest measurement; NaN where backward gave NaN nearby */
    double *point;         /* where backward is called */
    double *gradient;      /* what it gives there */
    uint64_t measurements; /* how many have been made, which seeds the random signs of the next */
} sec_backward_noise;

int sec_backward_noise_open(sec_backward_noise *noise, sec_function *function, sec_pool *pool);

/* Measures the noise along a direction that was drawn with a step. */
int sec_backward_noise_measure(sec_backward_noise *noise, const sec_step *step, const double *direction,
                               const double *upstream);

/* Measures how far backward is from being linear in the upstream gradient, at x itself. */
int sec_backward_nonlinearity_measure(sec_backward_noise *noise, const double *upstream);

#endif
