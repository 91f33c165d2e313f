/* loss = -sum_n log softmax(weight x[n])[targets[n]], over the rows whose target is not `ignore_index`.
 *
 * If `mean` is set, that is divided by the number of those rows. If there are none it is then NaN, as in PyTorch, and
 * the gradients are 0. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
/* The workspace holds the logits of one row, [V]. */
static size_t workspace_size(const secant_call *call) {
    const int64_t V = call->in[1].shape[0];
    return (size_t)V * sizeof(real);
}

static bool is_ignored(const secant_call *call, int64_t n) {
    const int32_t *targets = call->in[2].data; /* [N] */
    return targets[n] == secant_attr(call, "ignore_index");
}

static real divisor_of(const secant_call *call) {
    int64_t counted = 0;
    for (int64_t n = 0; n < call->in[0].shape[0]; n++)
        if (!is_ignored(call, n)) counted++;
    return secant_attr(call, "mean") != 0 ? (real)counted : 1;
}

static void compute_logits(const secant_call *call, int64_t n, real *logits) {
    const int64_t V = call->in[1].shape[0];
    const int64_t D = call->in[1].shape[1];
    const real *x = call->in[0].data;      /* [N,D] */
    const real *weight = call->in[1].data; /* [V,D] */

    for (int64_t v = 0; v < V; v++) logits[v] = may_round(dot(&x[n * D], &weight[v * D], D));
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t V = call->in[1].shape[0];
    const int32_t *targets = call->in[2].data; /* [N] */
    real *loss = call->out[0].data;
    real *logits = call->workspace; /* [V] */

    real sum = 0;
    for (int64_t n = 0; n < N; n++) {
        if (is_ignored(call, n)) continue;

        compute_logits(call, n, logits);
        const log_sum_terms terms = log_sum_exp(logits, V);
        sum += may_round_exponent(terms.max) - logits[targets[n]] + terms.log_sum;
    }

    *loss = sum / divisor_of(call);
    return 0;
}

/* dlogits[n] = dloss (softmax(logits[n]) - one_hot(targets[n])) / divisor
 * dx = dlogits weight    dweight = dlogits^T x */
static int backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t V = call->in[1].shape[0];
    const int64_t D = call->in[1].shape[1];
    const real *x = call->in[0].data;          /* [N,D] */
    const real *weight = call->in[1].data;     /* [V,D] */
    const int32_t *targets = call->in[2].data; /* [N] */
    const real *dloss = call->dout[0].data;
    real *dx = call->din[0].data;      /* [N,D] */
    real *dweight = call->din[1].data; /* [V,D] */
    real *p = call->workspace;         /* [V] */
    const real divisor = divisor_of(call);

    for (int input = 0; input < 2; input++) clear(&call->din[input]);

    for (int64_t n = 0; n < N; n++) {
        if (is_ignored(call, n)) continue;
        compute_logits(call, n, p);
        softmax(p, p, V);

        for (int64_t v = 0; v < V; v++) {
            const real one_hot = v == targets[n] ? 1 : 0;
            const real dlogit = may_round(*dloss * (p[v] - one_hot) / divisor);
            add_scaled(&dx[n * D], dlogit, &weight[v * D], D);
            add_scaled(&dweight[v * D], dlogit, &x[n * D], D);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(linear_cross_entropy,
   "x[n,d], weight[v,d], targets[n]<v:ignores(ignore_index) -> loss[]; ignore_index=-100|-1|0, mean=1|0",
   .forward = forward, .backward = backward, .workspace = workspace_size);
