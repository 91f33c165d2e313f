/* The test for a common factor. An error that is a multiple of the expected values adds up over many elements, where
 * rounding averages out, so it shows far below the noise of any one: 1% does in bf16.
 *
 * The factor is fitted by least squares to each slice of a result: the whole tensor, each index of each axis, and each
 * row. It is arithmetic only, and calls no kernel. */
#ifndef SEC_VERIFY_CHECKS_COMMON_FACTOR_H
#define SEC_VERIFY_CHECKS_COMMON_FACTOR_H

#include "core/pool.h"
#include "verify/checks/noise_model.h"

/* One way to cut a tensor up: the element at position i is in slice (i / stride) % count. */
typedef struct {
    int64_t stride;
    int64_t count;
    struct sec_slice *slice;
} sec_slicing;

typedef struct {
    const sec_expected *expected;
    const double *noise; /* of each element */
    double eps;          /* of the narrowest type in which the kernel may keep a factor, such as 1 / n */

    sec_slicing slicing[SECANT_MAX_RANK + 2];
    int slicings;
    int runs;
} sec_factor_test;

/* `expected`, `noise` and `eps` must be filled in. `shape` has the strides of a packed tensor. */
int sec_factor_test_open(sec_factor_test *test, const secant_tensor *shape, sec_pool *pool);

/* Shows the test the result of a perturbed run. Some rounding errors are common to many elements, as that of a row's
 * sum is, and only such runs tell how large those are. */
void sec_factor_test_add_run(sec_factor_test *test, const double *perturbed);

/* Returns the largest distance of a factor from 1, as a fraction of what its slice allows. Above 1 is a failure. */
double sec_factor_test_score(sec_factor_test *test, const double *got);

#endif
