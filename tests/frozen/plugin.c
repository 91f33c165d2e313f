/* A plug-in of ABI 1 that uses every field of the descriptor but `op`, and one kernel with that. Never edit it. */
#include <math.h>
#include <secant/kernel.h>
#include <stdlib.h>

static int marker;

static size_t workspace(const secant_call *c) { return (size_t)secant_count(&c->in[0]) * sizeof(float); }

static int prepare(const secant_call *c, void **state) {
    float *gain = malloc(sizeof *gain);
    if (gain) *gain = (float)secant_attr(c, "gain");
    return !(*state = gain);
}

static int forward(const secant_call *c) {
    const float *x = c->in[0].data, gain = *(const float *)c->state;
    float *y = c->out[0].data, *slope = c->workspace;
    if (c->user != &marker || c->size < sizeof *c || c->inputs != 1 || c->in[0].shape[1] % 2) return 1;
    for (int64_t i = 0; i < secant_count(&c->in[0]); i++) y[i] = gain * x[i] * x[i], slope[i] = 2 * gain * x[i];
    return 0;
}

static int backward(const secant_call *c) {
    const float *dy = c->dout[0].data, *slope = c->workspace;
    for (int64_t i = 0; i < secant_count(&c->in[0]); i++) ((float *)c->din[0].data)[i] += dy[i] * slope[i];
    return 0;
}

static int reference(const secant_call *c) {
    const double *x = c->in[0].data;
    for (int64_t i = 0; i < secant_count(&c->in[0]); i++)
        ((double *)c->out[0].data)[i] = secant_attr(c, "gain") * x[i] * x[i];
    return 0;
}

static int not_tanh(const secant_call *c) {
    for (int64_t i = 0; i < secant_count(&c->in[0]); i++)
        ((float *)c->out[0].data)[i] = atanf(((float *)c->in[0].data)[i]);
    return 0;
}

SECANT_KERNELS({.name = "right",
                .signature = "x[n,d] -> y[n,d]; gain=1",
                .dtype = SECANT_F32,
                .forward = forward,
                .backward = backward,
                .reference = reference,
                .flags = SECANT_ACCUMULATES,
                .device = "cpu",
                .attributes = "gain=2|3",
                .limits = "d%2, d<=64, n<=64",
                .workspace = workspace,
                .prepare = prepare,
                .destroy = free,
                .user = &marker},
               {.name = "wrong", .op = "tanh", .dtype = SECANT_F32, .forward = not_tanh})
