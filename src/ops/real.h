/* The vocabulary of the references. Each of their files is compiled once for each precision, with `real` set here. */
#ifndef SEC_OPS_REAL_H
#define SEC_OPS_REAL_H

#include "core/random.h"
#include "ops/op.h"

#include <tgmath.h>
#undef I /* the imaginary unit; here it is an input width */

#if defined(SEC_REAL_F32)
typedef float real;
#define REAL_DTYPE SECANT_F32
#define TYPED(name) sec_##name##_f32
#elif defined(SEC_REAL_WIDE)
typedef long double real;
#define REAL_DTYPE SEC_WIDE
#define TYPED(name) sec_##name##_wide
#else
typedef double real;
#define REAL_DTYPE SECANT_F64
#define TYPED(name) sec_##name##_f64
#endif

/* Each ends with NULL. */
extern const secant_kernel *const sec_ops_f32[], *const sec_ops_f64[], *const sec_ops_wide[];

/* Defines an op: its name, its signature, then the descriptor's functions. */
#define OP(id, text, ...)                                                                                              \
    const secant_kernel TYPED(op_##id) = {                                                                             \
        .name = #id, .signature = (text), .op = #id, .dtype = REAL_DTYPE, .attributes = "*", __VA_ARGS__}
#define TRAITS(...) .user = (&(sec_op_traits){__VA_ARGS__})

typedef struct {
    sec_blur_sizes size;
    uint64_t key, count;
} sec_blur_state;

extern _Thread_local sec_blur_state sec_blur;

/* The identity, except under sec_op_blur. It marks a value that an honest kernel may approximate, round or flush. */
static inline real about(real x) {
    if (sec_blur.size.relative == 0) return x;
    return x + (real)sec_jitter(sec_blur.key, sec_blur.count++) *
                   (x * (real)sec_blur.size.relative + (real)sec_blur.size.flushed);
}

/* The same for a value that may be computed as a difference of numbers near 1. */
static inline real about_one(real x) {
    return sec_blur.size.relative == 0
               ? x
               : about(x) + (real)(sec_blur.size.near_one * sec_jitter(sec_blur.key, sec_blur.count++));
}

/* The same for a value that is taken from another before exp. Honest code may fold a factor or a log-sum into it, and
 * rounds it in its arithmetic, never in storage. */
static inline real about_exponent(real x) {
    return sec_blur.size.relative == 0
               ? x
               : x + x * (real)(2 * sec_blur.size.near_one * sec_jitter(sec_blur.key, sec_blur.count++));
}

static inline real sigmoid(real x) { return about_one(x >= 0 ? 1 / (1 + exp(-x)) : exp(x) / (1 + exp(x))); }

static inline void clear(const secant_tensor *tensor) {
    real *x = tensor->data;
    for (int64_t i = 0, n = secant_count(tensor); i < n; i++) x[i] = 0;
}

static inline void copy(real *to, const real *from, int64_t n) { memcpy(to, from, (size_t)n * sizeof(real)); }

/* sum_k a[k] b[k] */
static inline real dot(const real *a, const real *b, int64_t n) {
    real sum = 0;
    for (int64_t k = 0; k < n; k++) sum += a[k] * b[k];
    return sum;
}

/* y += a x */
static inline void add_scaled(real *y, real a, const real *x, int64_t n) {
    for (int64_t k = 0; k < n; k++) y[k] += a * x[k];
}

/* log sum_k exp(x[k]), as top + rest, where top is the largest x[k]. */
typedef struct {
    real top, rest;
} log_sum;

static inline log_sum log_sum_exp(const real *x, int64_t n) {
    real top = x[0], sum = 0;
    for (int64_t k = 1; k < n; k++) top = x[k] > top ? x[k] : top;
    for (int64_t k = 0; k < n; k++) sum += exp(x[k] - top);
    return (log_sum){top, log(about(sum))};
}

/* p = exp(x) / sum_k exp(x[k]); p may be x. */
static inline void softmax(real *p, const real *x, int64_t n) {
    const log_sum total = log_sum_exp(x, n);
    const real top = about_exponent(total.top), sum = exp(total.rest);
    for (int64_t k = 0; k < n; k++) p[k] = about(exp(x[k] - top) / sum);
}

#endif
