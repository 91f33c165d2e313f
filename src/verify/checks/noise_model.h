/* The noise model: from the errors of perturbed runs to the error that a correct kernel may have in each element, and
 * from there to a score for the kernel's result. It is arithmetic only, and calls no kernel. */
#ifndef SEC_VERIFY_CHECKS_NOISE_MODEL_H
#define SEC_VERIFY_CHECKS_NOISE_MODEL_H

#include "verify/case/case_result.h"
#include "verify/compare/precision.h"

/* One result of a reference. */
typedef struct {
    const double *values;
    int64_t count;
    secant_dtype dtype; /* in which the kernel stores it */
    sec_precision precision;
} sec_expected;

/* What is known of that result's noise. */
typedef struct {
    const double *squared_errors; /* of each element, summed over the perturbed runs */
    int runs;
    int64_t row_length;        /* so many neighbouring elements are taken to be about equally noisy */
    const double *least_noise; /* a floor for each element, or NULL */
    double extra_relative;     /* allowances for rounding that the runs cannot show */
    double extra_absolute;
} sec_noise_samples;

/* Gives each element its noise: about one standard deviation of a correct kernel's error. An element that cannot be
 * judged, because a run was not finite there or a correct kernel might overflow, gets infinite noise. */
void sec_estimate_noise(const sec_expected *expected, const sec_noise_samples *samples, double *noise);

typedef struct {
    double bound_fraction; /* the error over what is allowed, for the RMS or the worst element; above 1 is a failure */
    sec_sharpness sharpness;
} sec_noise_score;

/* Scores a kernel's result by its errors, each in units of its element's noise. */
sec_noise_score sec_score_result(const sec_expected *expected, const double *noise, const double *got);

#endif
