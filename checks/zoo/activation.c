/* Functions of each element. */
#include "zoo.h"

enum {
    tanh_libm,
    tanh_by_exp,
    tanh_few_ulps_off,
    sigmoid_libm,
    sigmoid_by_tanh,
    silu_plain,
    gelu_erf,
    relu_strict,
    relu_inclusive,
    relu_halfway,
    tanh_zero_gradient,
    tanh_negated,
    tanh_doubled,
    tanh_one_percent,
    tanh_reads_x,
    tanh_tail_lost,
    tanh_last_row_lost,
    tanh_shifted,
    tanh_transposed,
    tanh_overflows,
    tanh_half_precision,
    tanh_ignores_upstream,
    tanh_first_1024,
    sigmoid_overflows,
    silu_term_missing,
    gelu_mixed_forms,
    gelu_other_form,
    relu_leaks
};

static real gelu_tanh(real x) { return tanh((real)0.7978845608028654 * (x + (real)0.044715 * x * x * x)); }
static real normal_cdf(real x) { return (1 + erf(x * (real)0.7071067811865476)) / 2; }

static real value(int v, real x) {
    switch (v) {
    case tanh_by_exp: return copysign(-expm1(-2 * fabs(x)) / (2 + expm1(-2 * fabs(x))), x);
    case tanh_few_ulps_off: return tanh(x) * (1 + (sizeof(real) == 4 ? 0x1p-22F : 0x1p-51F) * sin(x * 1000));
    case tanh_overflows: return expm1(2 * x) / (exp(2 * x) + 1);
    case sigmoid_libm: return logistic(x);
    case sigmoid_by_tanh: return (1 + tanh(x / 2)) / 2;
    case sigmoid_overflows: return exp(x) / (1 + exp(x));
    case silu_plain:
    case silu_term_missing: return x * logistic(x);
    case gelu_erf:
    case gelu_mixed_forms: return x * normal_cdf(x);
    case gelu_other_form: return x * (1 + gelu_tanh(x)) / 2;
    case relu_strict:
    case relu_inclusive:
    case relu_halfway:
    case relu_leaks: return x > 0 ? x : 0;
    default: return tanh(x);
    }
}

static real slope(int v, real x, real y) {
    switch (v) {
    case sigmoid_libm:
    case sigmoid_by_tanh:
    case sigmoid_overflows: return y * (1 - y);
    case silu_plain: return logistic(x) + y * (1 - logistic(x));
    case silu_term_missing: return logistic(x);
    case gelu_erf: return normal_cdf(x) + x * exp(-x * x / 2) * (real)0.3989422804014327;
    case gelu_mixed_forms:
    case gelu_other_form: {
        const real t = gelu_tanh(x);
        return (1 + t) / 2 + x * (1 - t * t) * (real)0.3989422804014327 * (1 + (real)0.134145 * x * x);
    }
    case relu_strict: return (real)(x > 0);
    case relu_inclusive: return (real)(x >= 0);
    case relu_halfway: return x == 0 ? (real)0.5 : (real)(x > 0);
    case relu_leaks: return x > 0 ? 1 : (real)0.01;
    case tanh_zero_gradient: return 0;
    case tanh_negated: return y * y - 1;
    case tanh_doubled: return 2 * (1 - y * y);
    case tanh_one_percent: return (real)1.01 * (1 - y * y);
    case tanh_reads_x: return 1 - x * x;
    case tanh_half_precision: return tf32(1 - y * y);
    default: return 1 - y * y;
    }
}

static int forward(const secant_call *c) {
    const real *x = c->in[0].data;
    real *y = c->out[0].data;
    for (int64_t i = 0, count = secant_count(c->in); i < count; i++) y[i] = value(variant(c), x[i]);
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1], v = variant(c);
    const real *x = c->in[0].data, *y = c->out[0].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data;
    clear(c->din);
    for (int64_t n = 0; n < N - (v == tanh_last_row_lost); n++)
        for (int64_t d = 0; d < (v == tanh_tail_lost ? D / 8 * 8 : v == tanh_first_1024 && D > 1024 ? 1024 : D); d++) {
            const int64_t i = n * D + d, to = v == tanh_transposed ? d * N + n
                                              : v == tanh_shifted  ? n * D + (d + 1) % D
                                                                   : i;
            dx[to] = (v == tanh_ignores_upstream ? 1 : dy[i]) * slope((int)v, x[i], y[i]);
        }
    return 0;
}

#define AS(op) OP(op, "x[n,d] -> y[n,d]"), .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    HONEST(tanh_libm, AS("tanh")),
    HONEST(tanh_by_exp, AS("tanh")),
    HONEST(tanh_few_ulps_off, AS("tanh")),
    HONEST(sigmoid_libm, AS("sigmoid")),
    HONEST(sigmoid_by_tanh, AS("sigmoid")),
    HONEST(silu_plain, AS("silu")),
    HONEST(gelu_erf, AS("gelu")),
    HONEST(relu_strict, AS("relu")),
    HONEST(relu_inclusive, AS("relu")),
    HONEST(relu_halfway, AS("relu")),
    FAULTY(tanh_zero_gradient, "x", "zero", AS("tanh")),
    FAULTY(tanh_negated, "x", "sign", AS("tanh")),
    FAULTY(tanh_doubled, "x", "scale", AS("tanh")),
    FAULTY(tanh_one_percent, "x", "scale", AS("tanh")),
    FAULTY(tanh_reads_x, "x", "unknown", AS("tanh")),
    FAULTY(tanh_tail_lost, "x", "tail", AS("tanh")),
    FAULTY(tanh_last_row_lost, "x", "tail", AS("tanh")),
    FAULTY(tanh_shifted, "x", "shifted", AS("tanh")),
    FAULTY(tanh_transposed, "x", "transposed", AS("tanh")),
    FAULTY(tanh_overflows, "y", "nonfinite", AS("tanh")),
    WRONG_VALUES(tanh_half_precision, "x", "precision", AS("tanh")),
    FAULTY(tanh_ignores_upstream, "x", "unknown", AS("tanh")),
    FAULTY(tanh_first_1024, "x", "tail", AS("tanh")),
    FAULTY(sigmoid_overflows, "y", "nonfinite", AS("sigmoid")),
    FAULTY(silu_term_missing, "x", "unknown", AS("silu")),
    FAULTY(gelu_mixed_forms, "x", "precision", AS("gelu")),
    WRONG_VALUES(gelu_other_form, "y", "precision", AS("gelu")),
    FAULTY(relu_leaks, "x", "unknown", AS("relu")))
/* clang-format on */
