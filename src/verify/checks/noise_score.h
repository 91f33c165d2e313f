/* Holds a result against its noise, by three tests: its worst element and its root mean square, with each error in
 * units of that element's noise, and the L2 norm of the whole error. It is arithmetic only, and calls no kernel. */
#ifndef SEC_VERIFY_CHECKS_NOISE_SCORE_H
#define SEC_VERIFY_CHECKS_NOISE_SCORE_H

#include "verify/case/case_result.h"
#include "verify/checks/noise_model.h"

typedef struct {
    double bound_fraction; /* the error over what is allowed, in the test where that is largest; above 1 is a failure */
    sec_sharpness sharpness; /* its `is_rightly_zero` is not set, since that takes more than one result to tell */
    bool is_below_noise;     /* the expected values are no larger than their noise */
    double allowed_error;    /* the root mean square error that would just have failed, in the result's own units */
    double relative_error;   /* the L2 norm of the error over that of the expected values */
} sec_noise_score;

sec_noise_score sec_score_result(const sec_expected *expected, const sec_noise *noise, const double *got);

#endif
