/* loss[n] = -mask[n] log softmax(logits[n])[targets[n]]. A masked row is not read. */
#include "ops/real.h"

static int forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], V = c->in[0].shape[1];
    const real *logits = c->in[0].data, *mask = c->in[2].data;
    const int32_t *targets = c->in[1].data;
    real *loss = c->out[0].data;
    clear(&c->out[0]);
    for (int64_t n = 0; n < N; n++) {
        if (mask[n] == 0) continue;
        log_sum total = log_sum_exp(&logits[n * V], V);
        loss[n] = mask[n] * (about_exponent(total.top) - logits[n * V + targets[n]] + total.rest);
    }
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], V = c->in[0].shape[1];
    const real *logits = c->in[0].data, *mask = c->in[2].data, *dloss = c->dout[0].data;
    const int32_t *targets = c->in[1].data;
    real *dlogits = c->din[0].data;
    clear(&c->din[0]);
    for (int64_t n = 0; n < N; n++) {
        if (mask[n] == 0) continue;
        log_sum total = log_sum_exp(&logits[n * V], V);
        real top = about_exponent(total.top);
        for (int64_t v = 0; v < V; v++) {
            real p = about(exp(logits[n * V + v] - top - total.rest));
            dlogits[n * V + v] = dloss[n] * mask[n] * (p - (real)(v == targets[n]));
        }
    }
    return 0;
}

OP(cross_entropy, "logits[n,v], targets[n]<v, mask[n]:mask -> loss[n]", .forward = forward, .backward = backward, TRAITS(.takes_logits = true));
