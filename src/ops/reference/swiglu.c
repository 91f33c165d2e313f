/* y = silu(gate) up, where silu(x) = x sigmoid(x) */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *gate = call->in[0].data; /* [N,D] */
    const real *up = call->in[1].data;   /* [N,D] */
    real *y = call->out[0].data;         /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = may_round(gate[i] * sigmoid(gate[i])) * up[i];
    return 0;
}

static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *gate = call->in[0].data; /* [N,D] */
    const real *up = call->in[1].data;   /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dgate = call->din[0].data;     /* [N,D] */
    real *dup = call->din[1].data;       /* [N,D] */

    for (int64_t i = 0; i < count; i++) {
        const real s = sigmoid(gate[i]);
        dgate[i] = may_round(dy[i] * up[i]) * (s + gate[i] * s * (1 - s));
        dup[i] = dy[i] * may_round(gate[i] * s);
    }
    return 0;
}

/* secant new: end copy */

OP(swiglu, "gate[n,d], up[n,d] -> y[n,d]", .forward = forward, .backward = backward);
