/* Gradient clipping, in place: norm = |grad|, and if that is above `limit`, grad is scaled down to a norm of `limit`.
 * A limit of 0 turns clipping off. */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real limit = (real)secant_attr(call, "limit");
    real *grad = call->out[0].data; /* [N], which is also in[0] */
    real *norm = call->out[1].data; /* a scalar */

    *norm = may_round(sqrt(dot(grad, grad, N)));
    if (limit > 0 && *norm > limit)
        for (int64_t n = 0; n < N; n++) grad[n] *= limit / *norm;
    return 0;
}

/* secant new: end copy */

OP(clip, "grad[n] -> grad[n], norm[]; limit=1|1000|0", .forward = forward);
