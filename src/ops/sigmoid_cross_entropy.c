/* With p = sigmoid(logits):  loss[n] = -mask[n] sum_d (targets log p + (1 - targets) log(1 - p)). A masked row is not
 * read. */
#include "ops/real.h"

static int forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *x = c->in[0].data, *targets = c->in[1].data, *mask = c->in[2].data;
    real *loss = c->out[0].data;
    clear(&c->out[0]);
    for (int64_t n = 0; n < N; n++)
        for (int64_t i = n * D; mask[n] != 0 && i < (n + 1) * D; i++)
            loss[n] +=
                mask[n] * ((x[i] > 0 ? x[i] : 0) - about(x[i] * targets[i]) + about_one(log1p(exp(-fabs(x[i])))));
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *x = c->in[0].data, *targets = c->in[1].data, *mask = c->in[2].data, *dloss = c->dout[0].data;
    real *dx = c->din[0].data;
    for (int64_t n = 0; n < N; n++)
        for (int64_t i = n * D; i < (n + 1) * D; i++)
            dx[i] = mask[n] == 0 ? 0 : dloss[n] * mask[n] * (sigmoid(x[i]) - targets[i]);
    return 0;
}

OP(sigmoid_cross_entropy, "logits[n,d], targets[n,d]>=0<=1:const, mask[n]:mask -> loss[n]", .forward = forward,
   .backward = backward);
