/* table[ids[n]] = x[n], in place. Where several rows have one id, the last of them stays. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[1].shape[0];
    const int64_t E = call->in[0].shape[1];
    const int32_t *ids = call->in[1].data; /* [N] */
    const real *x = call->in[2].data;      /* [N,E] */
    real *table = call->out[0].data;       /* [V,E], which is also in[0] */

    for (int64_t n = 0; n < N; n++) copy(&table[ids[n] * E], &x[n * E], E);
    return 0;
}

/* secant new: end copy */

OP(put_rows, "table[v,e], ids[n]<v, x[n,e] -> table[v,e]", .forward = forward);
