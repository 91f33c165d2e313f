/* The tuned softmax cross-entropy. The workspace keeps exp(logit - max) [N,V], then 1 / their sum [N]. */
#include "cpu/vector.h"

#include <math.h>

static size_t workspace(const secant_call *c) {
    return (size_t)(secant_count(&c->in[0]) + c->in[0].shape[0]) * sizeof(real);
}

static real largest(const real *x, int64_t V) {
    vec top = splat(x[0]);
    for (int64_t v = 0; v < V; v += LANES) {
        vec next = load(x + v, V - v);
        top = choose(first_lanes(V - v) & (next > top), next, top);
    }
    real best = top[0];
    for (int k = 1; k < LANES; k++) best = top[k] > best ? top[k] : best;
    return best;
}

static void forward_rows(void *context, sec_member member) {
    const secant_call *c = context;
    const int64_t N = c->in[0].shape[0], V = c->in[0].shape[1];
    const int32_t *targets = c->in[1].data;
    const real *mask = c->in[2].data;
    real *loss = c->out[0].data, *inverse_sum = (real *)c->workspace + N * V;
    const sec_range rows = sec_share_of(member, N, 16);
    for (int64_t n = rows.begin; n < rows.end; n++) {
        loss[n] = 0;
        if (mask[n] == 0) continue;
        const real *x = (const real *)c->in[0].data + n * V, top = largest(x, V);
        real *e = (real *)c->workspace + n * V;
        vec sums = splat(0);
        for (int64_t v = 0; v < V; v += LANES) {
            vec part = exp_of_negative(choose(first_lanes(V - v), load(x + v, V - v) - top, splat(-INFINITY)));
            store(e + v, part, V - v);
            sums += part;
        }
        real sum = sum_lanes(sums);
        inverse_sum[n] = 1 / sum;
        loss[n] = mask[n] * ((top - x[targets[n]]) + (real)log((double)sum));
    }
}

static void backward_rows(void *context, sec_member member) {
    const secant_call *c = context;
    const int64_t N = c->in[0].shape[0], V = c->in[0].shape[1];
    const int32_t *targets = c->in[1].data;
    const real *mask = c->in[2].data, *dloss = c->dout[0].data, *inverse_sum = (const real *)c->workspace + N * V;
    const sec_range rows = sec_share_of(member, N, 16);
    for (int64_t n = rows.begin; n < rows.end; n++) {
        const real *e = (const real *)c->workspace + n * V, weight = dloss[n] * mask[n];
        real *dx = (real *)c->din[0].data + n * V;
        if (mask[n] == 0) {
            memset(dx, 0, (size_t)V * sizeof(real));
            continue;
        }
        for (int64_t v = 0; v < V; v += LANES) store(dx + v, load(e + v, V - v) * (weight * inverse_sum[n]), V - v);
        dx[targets[n]] -= weight;
    }
}

static int forward(const secant_call *c) {
    sec_team_run(c->stream, (double)c->in[0].shape[0] * (double)(100 + 2 * c->in[0].shape[1]), forward_rows, (void *)c);
    return 0;
}

static int backward(const secant_call *c) {
    sec_team_run(c->stream, (double)secant_count(&c->in[0]), backward_rows, (void *)c);
    return 0;
}

KERNEL(cross_entropy, .forward = forward, .backward = backward, .workspace = workspace);
