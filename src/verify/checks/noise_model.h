/* The noise model: from the errors of perturbed runs to the error that a correct kernel may have in each element. It is
 * arithmetic only, and calls no kernel. noise_score.h holds a result against it. */
#ifndef SEC_VERIFY_CHECKS_NOISE_MODEL_H
#define SEC_VERIFY_CHECKS_NOISE_MODEL_H

#include "verify/compare/precision.h"

/* One result of a reference. */
typedef struct {
    const double *values;
    int64_t count;
    secant_dtype dtype;      /* in which the kernel stores it */
    sec_precision precision; /* to which the kernel rounds it; its class chooses the limits */
    double accuracy;         /* that the author declared, or 0 */
    bool is_only_case;       /* it is for the user's own inputs, and not one of a sweep's many */
} sec_expected;

/* What is known of that result's noise. */
typedef struct {
    const double *squared_errors; /* of each element, summed over the perturbed runs */
    int runs;
    int64_t row_length; /* so many neighbouring elements are taken to be about equally noisy */
    bool pools_columns; /* and so are the elements at one place of every row */
    bool is_probed;     /* the errors of intermediate values come from rounding_probe.h */

    const double *least_noise;    /* a floor for each element, or NULL */
    const double *rounding_scale; /* of each element, or NULL; see rounding_scale.h */
    double noise_at_scale;        /* the noise of an element whose rounding scale is 1 */
} sec_noise_samples;

typedef struct {
    /* About one standard deviation of a correct kernel's error. It is infinite for an element that cannot be judged,
     * because a run was not finite there or a correct kernel might overflow. */
    double *of_element;

    /* Over the elements that can be judged, before any was raised to the level of its neighbours. */
    double total_variance;
    double largest_variance;
} sec_noise;

/* Fills in the noise, whose `of_element` must have room for the result. */
void sec_estimate_noise(const sec_expected *expected, const sec_noise_samples *samples, sec_noise *noise);

#endif
