/* Activation functions, applied to each element of x[N,D]. */
#include "zoo.h"

typedef enum {
    /* Correct */
    tanh_libm,
    tanh_by_exp,       /* built from expm1 */
    tanh_few_ulps_off, /* errs by a few units in the last place, as a fast approximation may */
    sigmoid_libm,
    sigmoid_by_tanh,
    silu_plain,
    gelu_erf,
    relu_strict,    /* the slope at 0 is 0 */
    relu_inclusive, /* the slope at 0 is 1 */
    relu_halfway,   /* the slope at 0 is 1/2 */

    /* Faulty */
    tanh_zero_gradient,    /* dx is zero */
    tanh_negated,          /* dx has the wrong sign */
    tanh_doubled,          /* dx is twice what it should be */
    tanh_one_percent,      /* dx is 1% too large */
    tanh_reads_x,          /* the slope is 1 - x^2, in place of 1 - y^2 */
    tanh_tail_lost,        /* backward skips the columns past the last multiple of 8 */
    tanh_last_row_lost,    /* backward skips the last row */
    tanh_shifted,          /* dx is stored one column to the right */
    tanh_transposed,       /* dx is stored as [D,N] */
    tanh_overflows,        /* forward is a ratio of exponentials, which is Inf / Inf for a large x */
    tanh_half_precision,   /* the slope is rounded to 11 bits */
    tanh_ignores_upstream, /* backward does not multiply by dy */
    tanh_first_1024,       /* backward covers 1024 columns at most, like a launch of one GPU block */
    sigmoid_overflows,     /* forward is exp(x) / (1 + exp(x)), which is Inf / Inf for a large x */
    silu_term_missing,     /* the slope lacks the term x sigmoid'(x) of the product rule */
    gelu_mixed_forms,      /* forward is the erf form, and backward the tanh approximation */
    gelu_other_form,       /* both are the tanh approximation, though the op is the erf form */
    relu_leaks             /* backward has the slope of a leaky ReLU, 0.01, below zero */
} activation_variant;

#define SQRT_HALF ((real)0.7071067811865476)
#define SQRT_2_OVER_PI ((real)0.7978845608028654)
#define ONE_OVER_SQRT_2_PI ((real)0.3989422804014327)
#define GELU_CUBIC ((real)0.044715)
#define GELU_CUBIC_TIMES_3 ((real)0.134145)

static real normal_cdf(real x) {
    return (1 + erf(x * SQRT_HALF)) / 2;
}

/* Returns the tanh that stands for erf(x / sqrt 2) in the approximate form of GELU. */
static real gelu_tanh(real x) {
    return tanh(SQRT_2_OVER_PI * (x + GELU_CUBIC * x * x * x));
}

static real approximate_gelu_slope(real x) {
    const real t = gelu_tanh(x);
    return (1 + t) / 2 + x * (1 - t * t) * ONE_OVER_SQRT_2_PI * (1 + GELU_CUBIC_TIMES_3 * x * x);
}

static real tanh_from_expm1(real x) {
    const real e = expm1(-2 * fabs(x));
    return copysign(-e / (2 + e), x);
}

/* Returns tanh(x) with a relative error of up to two epsilons, which oscillates quickly with x. */
static real noisy_tanh(real x) {
    const real two_epsilons = sizeof(real) == sizeof(float) ? 0x1p-22F : 0x1p-51F;
    return tanh(x) * (1 + two_epsilons * sin(x * 1000));
}

static real value(activation_variant variant, real x) {
    switch (variant) {
    case tanh_by_exp: return tanh_from_expm1(x);
    case tanh_few_ulps_off: return noisy_tanh(x);
    case tanh_overflows: return expm1(2 * x) / (exp(2 * x) + 1);

    case sigmoid_libm: return sigmoid(x);
    case sigmoid_by_tanh: return (1 + tanh(x / 2)) / 2;
    case sigmoid_overflows: return exp(x) / (1 + exp(x));

    case silu_plain:
    case silu_term_missing: return x * sigmoid(x);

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

/* Returns dy/dx at x, given the y that forward computed. */
static real slope(activation_variant variant, real x, real y) {
    switch (variant) {
    case sigmoid_libm:
    case sigmoid_by_tanh:
    case sigmoid_overflows: return y * (1 - y);

    case silu_plain: return sigmoid(x) + y * (1 - sigmoid(x));
    case silu_term_missing: return sigmoid(x);

    case gelu_erf: return normal_cdf(x) + x * exp(-x * x / 2) * ONE_OVER_SQRT_2_PI;
    case gelu_mixed_forms:
    case gelu_other_form: return approximate_gelu_slope(x);

    case relu_strict: return (real)(x > 0);
    case relu_inclusive: return (real)(x >= 0);
    case relu_halfway: return x == 0 ? (real)0.5 : (real)(x > 0);
    case relu_leaks: return x > 0 ? 1 : (real)0.01;

    case tanh_zero_gradient: return 0;
    case tanh_negated: return y * y - 1;
    case tanh_doubled: return 2 * (1 - y * y);
    case tanh_one_percent: return (real)1.01 * (1 - y * y);
    case tanh_reads_x: return 1 - x * x;
    case tanh_half_precision: return round_to_tf32(1 - y * y);
    default: return 1 - y * y;
    }
}

static int forward(const secant_call *call) {
    const activation_variant variant = variant_of(call);
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < count; i++) y[i] = value(variant, x[i]);
    return 0;
}

static int backward(const secant_call *call) {
    const activation_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = call->in[0].data;
    const real *y = call->out[0].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    int64_t rows = N;
    int64_t columns = D;
    if (variant == tanh_last_row_lost) rows = N - 1;
    if (variant == tanh_tail_lost) columns = without_tail(D, 8);
    if (variant == tanh_first_1024 && D > 1024) columns = 1024;

    set_to_zero(&call->din[0]);
    for (int64_t n = 0; n < rows; n++) {
        for (int64_t d = 0; d < columns; d++) {
            const int64_t i = n * D + d;
            const real upstream = variant == tanh_ignores_upstream ? 1 : dy[i];

            int64_t destination = i;
            if (variant == tanh_transposed) destination = d * N + n;
            if (variant == tanh_shifted) destination = n * D + (d + 1) % D;
            dx[destination] = upstream * slope(variant, x[i], y[i]);
        }
    }
    return 0;
}

#define ACTIVATION(op_name) OP(op_name, "x[n,d] -> y[n,d]"), .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(tanh_libm, ACTIVATION("tanh")),
    CORRECT(tanh_by_exp, ACTIVATION("tanh")),
    CORRECT(tanh_few_ulps_off, ACTIVATION("tanh")),
    CORRECT(sigmoid_libm, ACTIVATION("sigmoid")),
    CORRECT(sigmoid_by_tanh, ACTIVATION("sigmoid")),
    CORRECT(silu_plain, ACTIVATION("silu")),
    CORRECT(gelu_erf, ACTIVATION("gelu")),
    CORRECT(relu_strict, ACTIVATION("relu")),
    CORRECT(relu_inclusive, ACTIVATION("relu")),
    CORRECT(relu_halfway, ACTIVATION("relu")),
    FAULTY(tanh_zero_gradient, "x", "zero", ACTIVATION("tanh")),
    FAULTY(tanh_negated, "x", "sign", ACTIVATION("tanh")),
    FAULTY(tanh_doubled, "x", "scale", ACTIVATION("tanh")),
    FAULTY(tanh_one_percent, "x", "scale", ACTIVATION("tanh")),
    FAULTY(tanh_reads_x, "x", "formula|unknown", ACTIVATION("tanh")),
    FAULTY(tanh_tail_lost, "x", "tail", ACTIVATION("tanh")),
    FAULTY(tanh_last_row_lost, "x", "tail", ACTIVATION("tanh")),
    FAULTY(tanh_shifted, "x", "shifted", ACTIVATION("tanh")),
    FAULTY(tanh_transposed, "x", "transposed", ACTIVATION("tanh")),
    FAULTY(tanh_overflows, "y", "nonfinite", ACTIVATION("tanh")),
    NEEDS_REFERENCE(tanh_half_precision, "x", "precision", ACTIVATION("tanh")),
    FAULTY(tanh_ignores_upstream, "x", "formula|unknown", ACTIVATION("tanh")),
    FAULTY(tanh_first_1024, "x", "tail", ACTIVATION("tanh")),
    FAULTY(sigmoid_overflows, "y", "nonfinite", ACTIVATION("sigmoid")),
    FAULTY(silu_term_missing, "x", "formula|unknown", ACTIVATION("silu")),
    FAULTY(gelu_mixed_forms, "x", "formula|unknown", ACTIVATION("gelu")),
    NEEDS_REFERENCE(gelu_other_form, "y", "formula", ACTIVATION("gelu")),
    FAULTY(relu_leaks, "x", "formula|unknown", ACTIVATION("relu")))
/* clang-format on */
