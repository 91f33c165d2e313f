/* y = softmax(q k^T / sqrt(d)) v, for each of b heads. If `causal` is set, query i sees only the keys up to i. */
#include "ops/real.h"

/* One query's weights. */
static size_t workspace(const secant_call *c) { return (size_t)c->in[1].shape[1] * sizeof(real); }

/* Puts the weights of query `row` = b T + t in the workspace, and returns how many keys it sees. */
static int64_t attend(const secant_call *c, int64_t row) {
    const int64_t T = c->in[0].shape[1], S = c->in[1].shape[1], D = c->in[0].shape[2];
    const int64_t seen = secant_attr(c, "causal") != 0 && row % T < S ? row % T + 1 : S;
    const real *q = c->in[0].data, *k = c->in[1].data;
    real *p = c->workspace;
    for (int64_t s = 0; s < seen; s++) p[s] = dot(&q[row * D], &k[(row / T * S + s) * D], D) / sqrt((real)D);
    softmax(p, p, seen);
    return seen;
}

static int forward(const secant_call *c) {
    const int64_t B = c->in[0].shape[0], T = c->in[0].shape[1], S = c->in[1].shape[1], D = c->in[0].shape[2];
    const real *v = c->in[2].data, *p = c->workspace;
    real *y = c->out[0].data;
    clear(&c->out[0]);
    for (int64_t row = 0; row < B * T; row++)
        for (int64_t seen = attend(c, row), s = 0; s < seen; s++)
            add_scaled(&y[row * D], p[s], &v[(row / T * S + s) * D], D);
    return 0;
}

/* With dp = dy v^T, the gradient of the scores is p (dp - dy . y). */
static int backward(const secant_call *c) {
    const int64_t B = c->in[0].shape[0], T = c->in[0].shape[1], S = c->in[1].shape[1], D = c->in[0].shape[2];
    const real *q = c->in[0].data, *k = c->in[1].data, *v = c->in[2].data, *y = c->out[0].data, *dy = c->dout[0].data;
    const real *p = c->workspace;
    real *dq = c->din[0].data, *dk = c->din[1].data, *dv = c->din[2].data;
    for (int input = 0; input < 3; input++) clear(&c->din[input]);
    for (int64_t row = 0; row < B * T; row++) {
        const real along = about(dot(&dy[row * D], &y[row * D], D));
        for (int64_t seen = attend(c, row), s = 0; s < seen; s++) {
            const int64_t key = (row / T * S + s) * D;
            const real dscore = about(p[s] * (dot(&dy[row * D], &v[key], D) - along)) / sqrt((real)D);
            add_scaled(&dq[row * D], dscore, &k[key], D);
            add_scaled(&dk[key], dscore, &q[row * D], D);
            add_scaled(&dv[key], p[s], &dy[row * D], D);
        }
    }
    return 0;
}

OP(attention, "q[b,t,d], k[b,s,d], v[b,s,d] -> y[b,t,d]; causal=0|1", .forward = forward, .backward = backward,
   .workspace = workspace);
