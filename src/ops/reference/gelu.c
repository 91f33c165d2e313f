/* y = x P(x), where P is the standard normal distribution function. If `approximate` is set,
 *
 *     P(x) = (1 + tanh(sqrt(2/pi) (x + 0.044715 x^3))) / 2
 */
#include "ops/reference/gelu_value.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const bool approximate = secant_attr(call, "approximate") != 0;
    const real *x = call->in[0].data; /* [N,D] */
    real *y = call->out[0].data;      /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = gelu(x[i], approximate).value;
    return 0;
}

/* dx = dy (P(x) + x P'(x)) */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const bool approximate = secant_attr(call, "approximate") != 0;
    const real *x = call->in[0].data;    /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dx = call->din[0].data;        /* [N,D] */

    for (int64_t i = 0; i < count; i++) dx[i] = dy[i] * gelu(x[i], approximate).slope;
    return 0;
}

/* secant new: end copy */

OP(gelu, "x[n,d] -> y[n,d]; approximate=0|1", .forward = forward, .backward = backward);
