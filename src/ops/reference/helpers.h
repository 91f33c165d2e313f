/* Small functions that several references use. A plug-in from `secant new` gets only those that its op calls. */
#ifndef SEC_OPS_REFERENCE_HELPERS_H
#define SEC_OPS_REFERENCE_HELPERS_H

#include "ops/real.h"

/* secant new: begin copy if clear is used */
/* Sets every element to 0. */
static inline void clear(const secant_tensor *tensor) {
    const int64_t count = secant_count(tensor);
    real *x = tensor->data;
    for (int64_t i = 0; i < count; i++) x[i] = 0;
}

/* secant new: end copy */

/* secant new: begin copy if copy is used */
/* Copies `count` elements. */
static inline void copy(real *to, const real *from, int64_t count) {
    memcpy(to, from, (size_t)count * sizeof(real));
}

/* secant new: end copy */

/* secant new: begin copy if dot is used */
/* Returns sum_k a[k] b[k]. */
static inline real dot(const real *a, const real *b, int64_t count) {
    real sum = 0;
    for (int64_t k = 0; k < count; k++) sum += a[k] * b[k];
    return sum;
}

/* secant new: end copy */

/* Returns sum_k |a[k] b[k]|, for may_round_gate_sum. */
static inline real magnitude_of_dot(const real *a, const real *b, int64_t count) {
    real sum = 0;
    for (int64_t k = 0; k < count; k++) sum += fabs(a[k] * b[k]);
    return sum;
}

/* secant new: begin copy if add_scaled is used */
/* y += a x */
static inline void add_scaled(real *y, real a, const real *x, int64_t count) {
    for (int64_t k = 0; k < count; k++) y[k] += a * x[k];
}

/* secant new: end copy */

/* secant new: begin copy if sigmoid is used */
/* Returns 1 / (1 + exp(-x)), in a form whose exp cannot overflow. */
static inline real sigmoid(real x) {
    const real y = x >= 0 ? 1 / (1 + exp(-x)) : exp(x) / (1 + exp(x));
    return may_round_near_one(y);
}

/* secant new: end copy */

/* secant new: begin copy if log_sum_exp is used */
/* log sum_k exp(x[k]) = max + log_sum. The terms stay apart, since a large max would absorb the other. */
typedef struct {
    real max;     /* the largest x[k] */
    real log_sum; /* log sum_k exp(x[k] - max) */
} log_sum_terms;

/* Returns the two terms of log sum_k exp(x[k]). Subtracting the maximum keeps exp from overflowing. */
static inline log_sum_terms log_sum_exp(const real *x, int64_t count) {
    real max = x[0];
    for (int64_t k = 1; k < count; k++) max = x[k] > max ? x[k] : max;

    real sum = 0;
    for (int64_t k = 0; k < count; k++) sum += exp(x[k] - max);

    const log_sum_terms terms = {.max = max, .log_sum = log(may_round(sum))};
    return terms;
}

/* secant new: end copy */

/* secant new: begin copy if softmax is used */
/* p = exp(x) / sum_k exp(x[k]). The arrays p and x may be the same. */
static inline void softmax(real *p, const real *x, int64_t count) {
    const log_sum_terms terms = log_sum_exp(x, count);
    const real max = may_round_exponent(terms.max);
    const real sum = exp(terms.log_sum);
    for (int64_t k = 0; k < count; k++) p[k] = may_round(exp(x[k] - max) / sum);
}

/* secant new: end copy */

#endif
