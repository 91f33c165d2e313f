/* A function of each element. */
#include "ops/real.h"

typedef struct {
    real value, slope;
} point;

static int apply(const secant_call *c, point (*f)(real x)) {
    const real *x = c->in[0].data;
    real *y = c->out[0].data;
    for (int64_t i = 0, count = secant_count(&c->in[0]); i < count; i++) y[i] = f(x[i]).value;
    return 0;
}

static int chain(const secant_call *c, point (*f)(real x)) {
    const real *x = c->in[0].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data;
    for (int64_t i = 0, count = secant_count(&c->in[0]); i < count; i++) dx[i] = dy[i] * f(x[i]).slope;
    return 0;
}

static point relu_at(real x) { return (point){x < 0 ? 0 : x, (real)(x > 0)}; }

static point sigmoid_at(real x) {
    const real s = sigmoid(x);
    return (point){s, s * (1 - s)};
}

static point tanh_at(real x) {
    const real t = about_one(tanh(x));
    return (point){t, 1 - t * t};
}

/* x sigmoid(x) */
static point silu_at(real x) {
    const real s = sigmoid(x);
    return (point){x * s, s + x * s * (1 - s)};
}

/* x P(x), where P is the standard normal distribution function. */
static point gelu_at(real x) {
    const real p = about_one(erfc(-x * (real)0.707106781186547524401L) / 2);
    return (point){x * p, p + x * about(exp(-x * x / 2)) * (real)0.398942280401432677940L};
}

/* The same with P(x) = (1 + tanh(sqrt(2/pi) (x + 0.044715 x^3))) / 2. */
static point approximate_gelu_at(real x) {
    const real a = (real)1.59576912160573071176L, b = (real)0.044715L, p = sigmoid(a * (x + b * x * x * x));
    return (point){x * p, p + x * p * (1 - p) * a * (1 + 3 * b * x * x)};
}

static int relu_forward(const secant_call *c) { return apply(c, relu_at); }

static int relu_backward(const secant_call *c) { return chain(c, relu_at); }

static int sigmoid_forward(const secant_call *c) { return apply(c, sigmoid_at); }

static int sigmoid_backward(const secant_call *c) { return chain(c, sigmoid_at); }

static int tanh_forward(const secant_call *c) { return apply(c, tanh_at); }

static int tanh_backward(const secant_call *c) { return chain(c, tanh_at); }

static int silu_forward(const secant_call *c) { return apply(c, silu_at); }

static int silu_backward(const secant_call *c) { return chain(c, silu_at); }

static int gelu_forward(const secant_call *c) {
    return apply(c, secant_attr(c, "approximate") != 0 ? approximate_gelu_at : gelu_at);
}

static int gelu_backward(const secant_call *c) {
    return chain(c, secant_attr(c, "approximate") != 0 ? approximate_gelu_at : gelu_at);
}

OP(relu, "x[n,d] -> y[n,d]", .forward = relu_forward, .backward = relu_backward);
OP(sigmoid, "x[n,d] -> y[n,d]", .forward = sigmoid_forward, .backward = sigmoid_backward);
OP(tanh, "x[n,d] -> y[n,d]", .forward = tanh_forward, .backward = tanh_backward);
OP(silu, "x[n,d] -> y[n,d]", .forward = silu_forward, .backward = silu_backward);
OP(gelu, "x[n,d] -> y[n,d]; approximate=0|1", .forward = gelu_forward, .backward = gelu_backward);
