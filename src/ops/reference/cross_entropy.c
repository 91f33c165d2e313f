/* loss[n] = -mask[n] log softmax(logits[n])[targets[n]]
 *
 * A row whose mask is 0 is not read. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t V = call->in[0].shape[1];
    const real *logits = call->in[0].data;     /* [N,V] */
    const int32_t *targets = call->in[1].data; /* [N] */
    const real *mask = call->in[2].data;       /* [N] */
    real *loss = call->out[0].data;            /* [N] */

    clear(&call->out[0]);
    for (int64_t n = 0; n < N; n++) {
        if (mask[n] == 0) continue;

        const log_sum_terms terms = log_sum_exp(&logits[n * V], V);
        const real max = may_round_exponent(terms.max);
        loss[n] = mask[n] * (max - logits[n * V + targets[n]] + terms.log_sum);
    }
    return 0;
}

/* dlogits[n] = dloss[n] mask[n] (softmax(logits[n]) - one_hot(targets[n])) */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t V = call->in[0].shape[1];
    const real *logits = call->in[0].data;     /* [N,V] */
    const int32_t *targets = call->in[1].data; /* [N] */
    const real *mask = call->in[2].data;       /* [N] */
    const real *dloss = call->dout[0].data;    /* [N] */
    real *dlogits = call->din[0].data;         /* [N,V] */

    clear(&call->din[0]);
    for (int64_t n = 0; n < N; n++) {
        if (mask[n] == 0) continue;

        const log_sum_terms terms = log_sum_exp(&logits[n * V], V);
        const real max = may_round_exponent(terms.max);
        for (int64_t v = 0; v < V; v++) {
            const real p = may_round(exp(logits[n * V + v] - max - terms.log_sum));
            const real one_hot = v == targets[n] ? 1 : 0;
            dlogits[n * V + v] = dloss[n] * mask[n] * (p - one_hot);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(cross_entropy, "logits[n,v], targets[n]<v, mask[n]:mask -> loss[n]", .forward = forward, .backward = backward,
   TRAITS(.takes_logits = true));
