/* y = weight * tanh(x), with one weight for each column. */
#include <math.h>
#include <secant/kernel.h>

static int forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const float *x = (const float *)c->in[0].data, *weight = (const float *)c->in[1].data;
    float *y = (float *)c->out[0].data;
    for (int64_t n = 0; n < N; n++)
        for (int64_t d = 0; d < D; d++) y[n * D + d] = weight[d] * tanhf(x[n * D + d]);
    return 0;
}

/* Overwrites the gradient of each input, given that of each output. */
static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const float *x = (const float *)c->in[0].data, *weight = (const float *)c->in[1].data;
    const float *dy = (const float *)c->dout[0].data;
    float *dx = (float *)c->din[0].data, *dweight = (float *)c->din[1].data;
    for (int64_t d = 0; d < D; d++) dweight[d] = 0;
    for (int64_t n = 0; n < N; n++)
        for (int64_t d = 0; d < D; d++) {
            const float t = tanhf(x[n * D + d]);
            dx[n * D + d] = dy[n * D + d] * weight[d] * (1 - t * t);
            dweight[d] += dy[n * D + d] * t;
        }
    return 0;
}

/* The forward pass in float64. With none, only the gradient can be checked. */
static int reference(const secant_call *c) {
    const double *x = (const double *)c->in[0].data, *weight = (const double *)c->in[1].data;
    double *y = (double *)c->out[0].data;
    for (int64_t i = 0; i < secant_count(&c->in[0]); i++) y[i] = weight[i % c->in[0].shape[1]] * tanh(x[i]);
    return 0;
}

SECANT_KERNELS({.name = "NAME",
                .signature = "x[n,d], weight[d] -> y[n,d]",
                .dtype = SECANT_F32,
                .forward = forward,
                .backward = backward,
                .reference = reference})
