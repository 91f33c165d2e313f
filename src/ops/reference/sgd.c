/* One step of gradient descent, in place:  param -= lr grad */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real lr = (real)secant_attr(call, "lr");
    const real *grad = call->in[1].data; /* [N] */
    real *param = call->out[0].data;     /* [N], which is also in[0] */

    for (int64_t n = 0; n < N; n++) param[n] -= lr * grad[n];
    return 0;
}

/* secant new: end copy */

OP(sgd, "param[n], grad[n] -> param[n]; lr=0.1|0.001", .forward = forward);
