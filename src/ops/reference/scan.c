/* largest = max |x|, or NaN if x holds one. So it is finite exactly if all of x is, which lets training test a whole
 * tensor by one number. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;  /* [N] */
    real *largest = call->out[0].data; /* a scalar */

    *largest = 0;
    for (int64_t n = 0; n < N; n++) {
        const bool is_nan = x[n] != x[n];
        if (is_nan || fabs(x[n]) > *largest) *largest = fabs(x[n]);
    }
    return 0;
}

/* secant new: end copy */

OP(scan, "x[n] -> largest[]", .forward = forward, .flags = SECANT_PROPAGATES_NAN);
