/* One step of Adam, in place, as in algorithm 1 of Kingma and Ba. `step` counts from 1.
 *
 *     m = beta1 m + (1 - beta1) grad      m_hat = m / (1 - beta1^step)
 *     v = beta2 v + (1 - beta2) grad^2    v_hat = v / (1 - beta2^step)
 *     param -= lr m_hat / (sqrt(v_hat) + eps)
 */
#include "ops/reference/helpers.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real lr = (real)secant_attr(call, "lr");
    const real beta1 = (real)secant_attr(call, "beta1");
    const real beta2 = (real)secant_attr(call, "beta2");
    const real eps = (real)secant_attr(call, "eps");
    const real step = (real)secant_attr(call, "step");
    const real *grad = call->in[1].data; /* [N] */
    real *param = call->out[0].data;     /* [N], which is also in[0] */
    real *m = call->out[1].data;         /* [N], which is also in[2] */
    real *v = call->out[2].data;         /* [N], which is also in[3] */

    const real decayed1 = pow(beta1, step);
    const real decayed2 = pow(beta2, step);
    for (int64_t n = 0; n < N; n++) {
        m[n] = beta1 * m[n] + (1 - beta1) * grad[n];
        v[n] = beta2 * v[n] + (1 - beta2) * grad[n] * grad[n];

        const real m_hat = may_round(m[n] / (1 - decayed1));
        const real v_hat = v[n] / (1 - decayed2);
        param[n] -= lr * m_hat / (sqrt(v_hat) + eps);
    }
    return 0;
}

/* secant new: end copy */

OP(adam,
   "param[n], grad[n], m[n], v[n]>=0 -> param[n], m[n], v[n]; "
   "lr=0.1|0.001, beta1=0.9|0.5, beta2=0.999|0.95, eps=1e-8|0.001, step=3|1|1000",
   .forward = forward);
