/* Adam for tuned kernels: param += rate m / (sqrt(v) + eps), with the bias corrections folded into the rate and eps,
 * which leaves one root and one division an element. */
#ifndef SEC_OPS_ADAM_H
#define SEC_OPS_ADAM_H

#include <math.h>
#include <secant/kernel.h>

typedef struct {
    double beta1;
    double beta2;
    double rate; /* -lr sqrt(1 - beta2^step) / (1 - beta1^step) */
    double eps;  /* the op's eps, times sqrt(1 - beta2^step) */
} sec_adam_factors;

/* Returns the factors for the attributes of a call of the op `adam`. */
static inline sec_adam_factors sec_adam_fold(const secant_call *call) {
    const double step = secant_attr(call, "step");
    sec_adam_factors factors;
    factors.beta1 = secant_attr(call, "beta1");
    factors.beta2 = secant_attr(call, "beta2");

    /* expm1(step log beta) is beta^step - 1, with no cancellation. */
    const double root_of_correction2 = sqrt(-expm1(step * log(factors.beta2)));
    factors.rate = secant_attr(call, "lr") * root_of_correction2 / expm1(step * log(factors.beta1));
    factors.eps = secant_attr(call, "eps") * root_of_correction2;
    return factors;
}

#endif
