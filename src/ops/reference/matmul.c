/* c = a b */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[1];
    const real *a = call->in[0].data; /* [M,K] */
    const real *b = call->in[1].data; /* [K,N] */
    real *c = call->out[0].data;      /* [M,N] */

    clear(&call->out[0]);
    for (int64_t m = 0; m < M; m++)
        for (int64_t k = 0; k < K; k++) add_scaled(&c[m * N], a[m * K + k], &b[k * N], N);
    return 0;
}

/* da = dc b^T    db = a^T dc */
static int backward(const secant_call *call) {
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[1];
    const real *a = call->in[0].data;    /* [M,K] */
    const real *b = call->in[1].data;    /* [K,N] */
    const real *dc = call->dout[0].data; /* [M,N] */
    real *da = call->din[0].data;        /* [M,K] */
    real *db = call->din[1].data;        /* [K,N] */

    clear(&call->din[1]);
    for (int64_t m = 0; m < M; m++) {
        for (int64_t k = 0; k < K; k++) {
            da[m * K + k] = dot(&dc[m * N], &b[k * N], N);
            add_scaled(&db[k * N], a[m * K + k], &dc[m * N], N);
        }
    }
    return 0;
}

/* secant new: end copy */

OP(matmul, "a[m,k], b[k,n] -> c[m,n]", .forward = forward, .backward = backward);
