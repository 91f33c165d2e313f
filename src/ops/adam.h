/* Adam for tuned kernels: param += rate m / (sqrt(v) + eps), with the bias corrections folded into the rate and eps,
 * which leaves one root and one division an element. */
#ifndef SEC_OPS_ADAM_H
#define SEC_OPS_ADAM_H

#include <math.h>
#include <secant/kernel.h>

typedef struct {
    double beta1, beta2, rate, eps;
} sec_adam_factors;

static inline sec_adam_factors sec_adam_fold(const secant_call *c) {
    const double beta1 = secant_attr(c, "beta1"), beta2 = secant_attr(c, "beta2"), step = secant_attr(c, "step");
    const double root = sqrt(-expm1(step * log(beta2)));
    const sec_adam_factors folded = {beta1, beta2, secant_attr(c, "lr") * root / expm1(step * log(beta1)),
                                     secant_attr(c, "eps") * root};
    return folded;
}

#endif
