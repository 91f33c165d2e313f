/* Kernels that store 16 bits and compute in f32. They store bf16, or f16 with -DF16. */
#ifdef F16
#define DTYPE SECANT_F16
#define widen secant_from_f16
#define narrow secant_to_f16
#else
#define DTYPE SECANT_BF16
#define widen secant_from_bf16
#define narrow secant_to_bf16
#endif
#include "zoo.h"

typedef enum {
    /* Correct */
    half_linear,
    half_softmax,
    half_rms_norm,
    half_silu,

    /* Faulty */
    half_linear_narrow_sums,  /* every partial sum is rounded to 16 bits */
    half_linear_dbias_tail,   /* dbias is zero past the last multiple of 8 */
    half_softmax_ten_percent, /* dx is 10% too large */
    half_rms_norm_last_lost,  /* the last element of dweight is zero */
    half_silu_negated         /* dx has the wrong sign */
} half_variant;

/* Returns the sum of a[k * a_stride] * b[k * b_stride] over k < count. */
static float dot(half_variant variant, const uint16_t *a, int64_t a_stride, const uint16_t *b, int64_t b_stride,
                 int64_t count) {
    float sum = 0;
    for (int64_t k = 0; k < count; k++) {
        sum += widen(a[k * a_stride]) * widen(b[k * b_stride]);
        if (variant == half_linear_narrow_sums) sum = widen(narrow(sum));
    }
    return sum;
}

/* y[N,O] = x[N,I] weight[O,I]^T + bias[O] */
static int linear_forward(const secant_call *call) {
    const half_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const int64_t I = call->in[0].shape[1];
    const int64_t O = call->in[1].shape[0];
    const uint16_t *x = call->in[0].data;
    const uint16_t *weight = call->in[1].data;
    const uint16_t *bias = call->in[2].data;
    uint16_t *y = call->out[0].data;

    for (int64_t n = 0; n < N; n++)
        for (int64_t o = 0; o < O; o++)
            y[n * O + o] = narrow(dot(variant, x + n * I, 1, weight + o * I, 1, I) + widen(bias[o]));
    return 0;
}

static int linear_backward(const secant_call *call) {
    const half_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const int64_t I = call->in[0].shape[1];
    const int64_t O = call->in[1].shape[0];
    const uint16_t *x = call->in[0].data;
    const uint16_t *weight = call->in[1].data;
    const uint16_t *dy = call->dout[0].data;
    uint16_t *dx = call->din[0].data;
    uint16_t *dweight = call->din[1].data;
    uint16_t *dbias = call->din[2].data;

    for (int64_t n = 0; n < N; n++)
        for (int64_t i = 0; i < I; i++) dx[n * I + i] = narrow(dot(variant, dy + n * O, 1, weight + i, I, O));

    for (int64_t o = 0; o < O; o++)
        for (int64_t i = 0; i < I; i++) dweight[o * I + i] = narrow(dot(variant, dy + o, O, x + i, I, N));

    const uint16_t one = narrow(1);
    for (int64_t o = 0; o < O; o++) {
        const bool is_lost = variant == half_linear_dbias_tail && o >= without_tail(O, 8);
        dbias[o] = narrow(is_lost ? 0 : dot(variant, dy + o, O, &one, 0, N));
    }
    return 0;
}

/* y[N,D] = the softmax of each row of x[N,D] */
static int softmax_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];

    for (int64_t n = 0; n < N; n++) {
        const uint16_t *x = (const uint16_t *)call->in[0].data + n * D;
        uint16_t *y = (uint16_t *)call->out[0].data + n * D;

        float maximum = -INFINITY;
        for (int64_t d = 0; d < D; d++) maximum = fmax(maximum, widen(x[d]));

        float sum = 0;
        for (int64_t d = 0; d < D; d++) sum += exp(widen(x[d]) - maximum);
        for (int64_t d = 0; d < D; d++) y[d] = narrow(exp(widen(x[d]) - maximum) / sum);
    }
    return 0;
}

static int softmax_backward(const secant_call *call) {
    const half_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const float factor = variant == half_softmax_ten_percent ? 1.1F : 1;

    for (int64_t n = 0; n < N; n++) {
        const uint16_t *y = (const uint16_t *)call->out[0].data + n * D;
        const uint16_t *dy = (const uint16_t *)call->dout[0].data + n * D;
        uint16_t *dx = (uint16_t *)call->din[0].data + n * D;

        const float y_dot_dy = dot(variant, y, 1, dy, 1, D);
        for (int64_t d = 0; d < D; d++) dx[d] = narrow(factor * widen(y[d]) * (widen(dy[d]) - y_dot_dy));
    }
    return 0;
}

/* y[N,D] = x[N,D] scale[N] weight[D], where scale is one over a row's root mean square, and is saved in f32. The
 * normalised value is rounded to 16 bits before it meets the weight, as in Llama. */
static int rms_norm_forward(const secant_call *call) {
    const float eps = 1e-5F;
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const uint16_t *weight = call->in[1].data;
    float *scale = call->out[1].data;

    for (int64_t n = 0; n < N; n++) {
        const uint16_t *x = (const uint16_t *)call->in[0].data + n * D;
        uint16_t *y = (uint16_t *)call->out[0].data + n * D;

        const float mean_square = dot(variant_of(call), x, 1, x, 1, D) / (float)D;
        scale[n] = 1 / sqrt(mean_square + eps);
        for (int64_t d = 0; d < D; d++) {
            const uint16_t normalised = narrow(widen(x[d]) * scale[n]);
            y[d] = narrow(widen(normalised) * widen(weight[d]));
        }
    }
    return 0;
}

static int rms_norm_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const uint16_t *x = call->in[0].data;
    const uint16_t *weight = call->in[1].data;
    const float *scale = call->out[1].data;
    const uint16_t *dy = call->dout[0].data;
    uint16_t *dx = call->din[0].data;
    uint16_t *dweight = call->din[1].data;

    for (int64_t n = 0; n < N; n++) {
        /* The row's mean of the normalised value times its gradient. */
        float projection = 0;
        for (int64_t d = 0; d < D; d++) {
            const float dnormalised = widen(dy[n * D + d]) * widen(weight[d]);
            projection += dnormalised * widen(x[n * D + d]) * scale[n] / (float)D;
        }

        for (int64_t d = 0; d < D; d++) {
            const float normalised = widen(x[n * D + d]) * scale[n];
            const float dnormalised = widen(dy[n * D + d]) * widen(weight[d]);
            dx[n * D + d] = narrow(scale[n] * (dnormalised - normalised * projection));
        }
    }

    for (int64_t d = 0; d < D; d++) {
        float sum = 0;
        for (int64_t n = 0; n < N; n++) sum += widen(dy[n * D + d]) * widen(x[n * D + d]) * scale[n];
        dweight[d] = narrow(sum);
    }
    if (variant_of(call) == half_rms_norm_last_lost) dweight[D - 1] = narrow(0);
    return 0;
}

/* y[N] = x[N] sigmoid(x[N]) */
static int silu_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const uint16_t *x = call->in[0].data;
    uint16_t *y = call->out[0].data;

    for (int64_t i = 0; i < N; i++) y[i] = narrow(widen(x[i]) / (1 + exp(-widen(x[i]))));
    return 0;
}

static int silu_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const uint16_t *x = call->in[0].data;
    const uint16_t *dy = call->dout[0].data;
    uint16_t *dx = call->din[0].data;

    const float sign = variant_of(call) == half_silu_negated ? -1 : 1;
    for (int64_t i = 0; i < N; i++) {
        const float gate = 1 / (1 + exp(-widen(x[i])));
        const float slope = gate + widen(x[i]) * gate * (1 - gate);
        dx[i] = narrow(sign * widen(dy[i]) * slope);
    }
    return 0;
}

/* The forward of SiLU in f64. The SiLU kernels name no built-in op, so that they test a reference of the user's own. */
static int silu_reference(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const double *x = call->in[0].data;
    double *y = call->out[0].data;

    for (int64_t i = 0; i < N; i++) y[i] = x[i] / (1 + exp(-x[i]));
    return 0;
}

#define LINEAR .op = "linear", .forward = linear_forward, .backward = linear_backward
#define SOFTMAX .op = "softmax", .forward = softmax_forward, .backward = softmax_backward
#define RMS_NORM                                                                                                       \
    .op = "rms_norm", .signature = "x[n,d], weight[d] -> y[n,d], scale[n]:f32:saved", .forward = rms_norm_forward,     \
    .backward = rms_norm_backward
#define SILU                                                                                                           \
    .signature = "x[n] -> y[n]", .forward = silu_forward, .backward = silu_backward, .reference = silu_reference

/* clang-format off */
SECANT_KERNELS(
    CORRECT(half_linear, LINEAR),
    CORRECT(half_softmax, SOFTMAX),
    CORRECT(half_rms_norm, RMS_NORM),
    CORRECT(half_silu, SILU),
    FAULTY(half_linear_narrow_sums, "x|y|weight|bias", "precision", LINEAR),
    FAULTY(half_linear_dbias_tail, "bias", "tail", LINEAR),
    FAULTY(half_softmax_ten_percent, "x", "scale", SOFTMAX),
    FAULTY(half_rms_norm_last_lost, "weight", "tail", RMS_NORM),
    FAULTY(half_silu_negated, "x", "sign", SILU))
/* clang-format on */
