/* Ops on whole rows, which join kernels in training. */
#include "ops/real.h"

/* y[n] = x[n] + gain[n] z[n] */
static int add_forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = c->in[0].data, *z = c->in[1].data, *gain = c->in[2].data;
    real *y = c->out[0].data;
    for (int64_t i = 0, count = secant_count(&c->in[0]); i < count; i++) y[i] = x[i] + gain[i / D] * z[i];
    return 0;
}

static int add_backward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *gain = c->in[2].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data, *dz = c->din[1].data;
    for (int64_t i = 0, count = secant_count(&c->in[0]); i < count; i++) dx[i] = dy[i], dz[i] = gain[i / D] * dy[i];
    return 0;
}

/* table[ids[n]] = x[n], in place; of rows with one id, the last stays. */
static int put(const secant_call *c) {
    const int64_t E = c->in[0].shape[1];
    const int32_t *ids = c->in[1].data;
    const real *x = c->in[2].data;
    real *table = c->out[0].data;
    for (int64_t n = 0; n < c->in[1].shape[0]; n++) copy(&table[ids[n] * E], &x[n * E], E);
    return 0;
}

OP(add_rows, "x[n,d], z[n,d], gain[n]:const -> y[n,d]", .forward = add_forward, .backward = add_backward);
OP(put_rows, "table[v,e], ids[n]<v, x[n,e] -> table[v,e]", .forward = put);
