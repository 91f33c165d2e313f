/* y = x P(x), where P is the standard normal distribution function. If `approximate` is set,
 *
 *     P(x) = (1 + tanh(sqrt(2/pi) (x + 0.044715 x^3))) / 2
 */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
typedef struct {
    real value;
    real slope;
} value_and_slope;

static value_and_slope exact_gelu(real x) {
    const real inverse_sqrt_2 = (real)0.707106781186547524401L;
    const real inverse_sqrt_2_pi = (real)0.398942280401432677940L;

    const real p = may_round_near_one(erfc(-x * inverse_sqrt_2) / 2);
    const real gaussian = may_round(exp(-x * x / 2));
    const value_and_slope y = {.value = x * p, .slope = p + x * gaussian * inverse_sqrt_2_pi};
    return y;
}

/* Since (1 + tanh(u)) / 2 = sigmoid(2 u), here P(x) = sigmoid(a (x + b x^3)). */
static value_and_slope approximate_gelu(real x) {
    const real a = (real)1.59576912160573071176L; /* 2 sqrt(2/pi) */
    const real b = (real)0.044715L;

    const real p = sigmoid(a * (x + b * x * x * x));
    const value_and_slope y = {.value = x * p, .slope = p + x * p * (1 - p) * a * (1 + 3 * b * x * x)};
    return y;
}

static value_and_slope gelu(real x, bool approximate) {
    return approximate ? approximate_gelu(x) : exact_gelu(x);
}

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
