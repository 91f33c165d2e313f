/* One step of gradient descent with momentum, in place:
 *
 *     velocity = momentum velocity + grad    param -= lr velocity
 */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real lr = (real)secant_attr(call, "lr");
    const real momentum = (real)secant_attr(call, "momentum");
    const real *grad = call->in[1].data; /* [N] */
    real *param = call->out[0].data;     /* [N], which is also in[0] */
    real *velocity = call->out[1].data;  /* [N], which is also in[2] */

    for (int64_t n = 0; n < N; n++) {
        velocity[n] = momentum * velocity[n] + grad[n];
        param[n] -= lr * velocity[n];
    }
    return 0;
}

/* secant new: end copy */

OP(momentum, "param[n], grad[n], velocity[n] -> param[n], velocity[n]; lr=0.1|0.001, momentum=0.9|0.5",
   .forward = forward);
