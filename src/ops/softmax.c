/* Along each row: softmax(x) = exp(x) / sum exp(x), and its logarithm. */
#include "ops/real.h"

static int softmax_forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *x = c->in[0].data;
    real *y = c->out[0].data;
    for (int64_t n = 0; n < N; n++) softmax(&y[n * D], &x[n * D], D);
    return 0;
}

/* dx = y (dy - dy . y) */
static int softmax_backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *y = c->out[0].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data;
    for (int64_t n = 0; n < N; n++) {
        const real along = about(dot(&dy[n * D], &y[n * D], D));
        for (int64_t i = n * D; i < (n + 1) * D; i++) dx[i] = y[i] * (dy[i] - along);
    }
    return 0;
}

static int log_forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *x = c->in[0].data;
    real *y = c->out[0].data;
    for (int64_t n = 0; n < N; n++) {
        const log_sum total = log_sum_exp(&x[n * D], D);
        for (int64_t i = n * D; i < (n + 1) * D; i++) y[i] = x[i] - total.top - total.rest;
    }
    return 0;
}

/* dx = dy - exp(y) sum dy */
static int log_backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *y = c->out[0].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data;
    for (int64_t n = 0; n < N; n++) {
        real sum = 0;
        for (int64_t i = n * D; i < (n + 1) * D; i++) sum += dy[i];
        for (int64_t i = n * D; i < (n + 1) * D; i++) dx[i] = dy[i] - about(exp(y[i])) * sum;
    }
    return 0;
}

OP(softmax, "x[n,d] -> y[n,d]", .forward = softmax_forward, .backward = softmax_backward);
OP(log_softmax, "x[n,d] -> y[n,d]", .forward = log_forward, .backward = log_backward);
