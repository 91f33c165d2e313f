/* c = a b */
#include "ops/real.h"

static int forward(const secant_call *c) {
    const int64_t M = c->in[0].shape[0], K = c->in[0].shape[1], N = c->in[1].shape[1];
    const real *a = c->in[0].data, *b = c->in[1].data;
    real *product = c->out[0].data;
    clear(&c->out[0]);
    for (int64_t m = 0; m < M; m++)
        for (int64_t k = 0; k < K; k++) add_scaled(&product[m * N], a[m * K + k], &b[k * N], N);
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t M = c->in[0].shape[0], K = c->in[0].shape[1], N = c->in[1].shape[1];
    const real *a = c->in[0].data, *b = c->in[1].data, *dproduct = c->dout[0].data;
    real *da = c->din[0].data, *db = c->din[1].data;
    clear(&c->din[1]);
    for (int64_t m = 0; m < M; m++)
        for (int64_t k = 0; k < K; k++) {
            da[m * K + k] = dot(&dproduct[m * N], &b[k * N], N);
            add_scaled(&db[k * N], a[m * K + k], &dproduct[m * N], N);
        }
    return 0;
}

OP(matmul, "a[m,k], b[k,n] -> c[m,n]", .forward = forward, .backward = backward);
