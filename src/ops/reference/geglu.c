/* y = gelu(gate) up, with the tanh form of GELU if `approximate` is set */
#include "ops/reference/gelu_value.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const bool approximate = secant_attr(call, "approximate") != 0;
    const real *gate = call->in[0].data; /* [N,D] */
    const real *up = call->in[1].data;   /* [N,D] */
    real *y = call->out[0].data;         /* [N,D] */

    for (int64_t i = 0; i < count; i++) y[i] = may_round(gelu(gate[i], approximate).value) * up[i];
    return 0;
}

static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const bool approximate = secant_attr(call, "approximate") != 0;
    const real *gate = call->in[0].data; /* [N,D] */
    const real *up = call->in[1].data;   /* [N,D] */
    const real *dy = call->dout[0].data; /* [N,D] */
    real *dgate = call->din[0].data;     /* [N,D] */
    real *dup = call->din[1].data;       /* [N,D] */

    for (int64_t i = 0; i < count; i++) {
        const value_and_slope activation = gelu(gate[i], approximate);
        dgate[i] = may_round(dy[i] * up[i]) * activation.slope;
        dup[i] = dy[i] * may_round(activation.value);
    }
    return 0;
}

/* secant new: end copy */

OP(geglu, "gate[n,d], up[n,d] -> y[n,d]; approximate=0|1", .forward = forward, .backward = backward);
