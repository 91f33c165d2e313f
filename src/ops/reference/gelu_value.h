/* The value and the slope of GELU, which the ops gelu and geglu share. gelu.c has the equations. */
#ifndef SEC_OPS_REFERENCE_GELU_VALUE_H
#define SEC_OPS_REFERENCE_GELU_VALUE_H

#include "ops/reference/helpers.h"

/* secant new: begin copy */
typedef struct {
    real value;
    real slope;
} value_and_slope;

static inline value_and_slope exact_gelu(real x) {
    const real inverse_sqrt_2 = (real)0.707106781186547524401L;
    const real inverse_sqrt_2_pi = (real)0.398942280401432677940L;

    const real p = may_round_near_one(erfc(-x * inverse_sqrt_2) / 2);
    const real gaussian = may_round(exp(-x * x / 2));
    const value_and_slope y = {.value = x * p, .slope = p + x * gaussian * inverse_sqrt_2_pi};
    return y;
}

/* Since (1 + tanh(u)) / 2 = sigmoid(2 u), here P(x) = sigmoid(a (x + b x^3)). */
static inline value_and_slope approximate_gelu(real x) {
    const real a = (real)1.59576912160573071176L; /* 2 sqrt(2/pi) */
    const real b = (real)0.044715L;

    const real p = sigmoid(a * (x + b * x * x * x));
    const value_and_slope y = {.value = x * p, .slope = p + x * p * (1 - p) * a * (1 + 3 * b * x * x)};
    return y;
}

static inline value_and_slope gelu(real x, bool approximate) {
    return approximate ? approximate_gelu(x) : exact_gelu(x);
}

/* secant new: end copy */

#endif
