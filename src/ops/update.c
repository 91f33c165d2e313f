/* Gradient clipping, the optimisers' updates and the scan that guards them. None has a backward. */
#include "ops/real.h"

/* norm = |grad|, and grad is scaled down to a norm of `limit` if it is above it. A limit of 0 is off. */
static int clip(const secant_call *c) {
    const int64_t N = c->in[0].shape[0];
    const real limit = (real)secant_attr(c, "limit");
    real *grad = c->out[0].data, *norm = c->out[1].data;
    *norm = about(sqrt(dot(grad, grad, N)));
    if (limit > 0 && *norm > limit)
        for (int64_t n = 0; n < N; n++) grad[n] *= limit / *norm;
    return 0;
}

/* largest = max |x|, or NaN if there is one. So it is finite just if all of x is. */
static int scan(const secant_call *c) {
    const real *x = c->in[0].data;
    real *largest = c->out[0].data;
    *largest = 0;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++)
        if (fabs(x[n]) > *largest || x[n] != x[n]) *largest = fabs(x[n]);
    return 0;
}

static int sgd(const secant_call *c) {
    const real lr = (real)secant_attr(c, "lr"), *grad = c->in[1].data;
    real *param = c->out[0].data;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++) param[n] -= lr * grad[n];
    return 0;
}

static int momentum(const secant_call *c) {
    const real lr = (real)secant_attr(c, "lr"), beta = (real)secant_attr(c, "momentum"), *grad = c->in[1].data;
    real *param = c->out[0].data, *velocity = c->out[1].data;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++) {
        velocity[n] = beta * velocity[n] + grad[n];
        param[n] -= lr * velocity[n];
    }
    return 0;
}

/* Kingma and Ba's algorithm 1; `step` counts from 1. */
static int adam(const secant_call *c) {
    const real lr = (real)secant_attr(c, "lr"), eps = (real)secant_attr(c, "eps"), step = (real)secant_attr(c, "step");
    const real beta1 = (real)secant_attr(c, "beta1"), beta2 = (real)secant_attr(c, "beta2"), *grad = c->in[1].data;
    real *param = c->out[0].data, *m = c->out[1].data, *v = c->out[2].data;
    const real decayed1 = pow(beta1, step), decayed2 = pow(beta2, step);
    for (int64_t n = 0; n < c->in[0].shape[0]; n++) {
        m[n] = beta1 * m[n] + (1 - beta1) * grad[n];
        v[n] = beta2 * v[n] + (1 - beta2) * grad[n] * grad[n];
        param[n] -= lr * about(m[n] / (1 - decayed1)) / (sqrt(v[n] / (1 - decayed2)) + eps);
    }
    return 0;
}

OP(clip, "grad[n] -> grad[n], norm[]; limit=1|1000|0", .forward = clip);
OP(scan, "x[n] -> largest[]", .forward = scan, .flags = SECANT_PROPAGATES_NAN);
OP(sgd, "param[n], grad[n] -> param[n]; lr=0.1|0.001", .forward = sgd);
OP(momentum, "param[n], grad[n], velocity[n] -> param[n], velocity[n]; lr=0.1|0.001, momentum=0.9|0.5",
   .forward = momentum);
OP(adam,
   "param[n], grad[n], m[n], v[n]>=0 -> param[n], m[n], v[n]; "
   "lr=0.1|0.001, beta1=0.9|0.5, beta2=0.999|0.95, eps=1e-8|0.001, step=3|1|1000",
   .forward = adam);
