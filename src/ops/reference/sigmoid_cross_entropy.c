/* With p = sigmoid(logits):  loss[n] = -mask[n] sum_d (targets log p + (1 - targets) log(1 - p))
 *
 * A row whose mask is 0 is not read. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
/* Returns the loss of one logit x, as max(x, 0) - x target + log(1 + exp(-|x|)), in which exp cannot overflow. */
static real element_loss(real x, real target) {
    const real positive_part = x > 0 ? x : 0;
    const real product = may_round(x * target);
    const real log_term = may_round_near_one(log1p(exp(-fabs(x))));
    return positive_part - product + log_term;
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *logits = call->in[0].data;  /* [N,D] */
    const real *targets = call->in[1].data; /* [N,D] */
    const real *mask = call->in[2].data;    /* [N] */
    real *loss = call->out[0].data;         /* [N] */

    clear(&call->out[0]);
    for (int64_t n = 0; n < N; n++) {
        if (mask[n] == 0) continue;

        for (int64_t d = 0; d < D; d++) loss[n] += mask[n] * element_loss(logits[n * D + d], targets[n * D + d]);
    }
    return 0;
}

/* dlogits[n] = dloss[n] mask[n] (p[n] - targets[n]) */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *logits = call->in[0].data;  /* [N,D] */
    const real *targets = call->in[1].data; /* [N,D] */
    const real *mask = call->in[2].data;    /* [N] */
    const real *dloss = call->dout[0].data; /* [N] */
    real *dlogits = call->din[0].data;      /* [N,D] */

    clear(&call->din[0]);
    for (int64_t n = 0; n < N; n++) {
        if (mask[n] == 0) continue;

        for (int64_t d = 0; d < D; d++) {
            const real p = sigmoid(logits[n * D + d]);
            dlogits[n * D + d] = dloss[n] * mask[n] * (p - targets[n * D + d]);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(sigmoid_cross_entropy, "logits[n,d], targets[n,d]>=0<=1:const, mask[n]:mask -> loss[n]", .forward = forward,
   .backward = backward);
