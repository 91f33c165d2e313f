/* Kernels that store 16 bits and compute in f32: bf16, or with -DHALF f16. */
#ifdef HALF
#define DTYPE SECANT_F16
#define load secant_from_f16
#define store secant_to_f16
#else
#define DTYPE SECANT_BF16
#define load secant_from_bf16
#define store secant_to_bf16
#endif
#include "zoo.h"

enum {
    half_linear,
    half_softmax,
    half_rms_norm,
    half_silu,
    half_linear_narrow_sums,
    half_linear_dbias_tail,
    half_softmax_ten_percent,
    half_rms_norm_last_lost,
    half_silu_negated
};

/* sum_k a[k a_step] b[k b_step] */
static float dot(const secant_call *c, const uint16_t *a, int64_t a_step, const uint16_t *b, int64_t b_step,
                 int64_t count) {
    float sum = 0;
    for (int64_t k = 0; k < count; k++) {
        sum += load(a[k * a_step]) * load(b[k * b_step]);
        if (variant(c) == half_linear_narrow_sums) sum = load(store(sum));
    }
    return sum;
}

static int linear_forward(const secant_call *c) {
    const int64_t I = c->in[0].shape[1], O = c->in[1].shape[0];
    const uint16_t *x = c->in[0].data, *weight = c->in[1].data, *bias = c->in[2].data;
    uint16_t *y = c->out[0].data;
    for (int64_t i = 0, count = secant_count(c->out); i < count; i++)
        y[i] = store(dot(c, x + i / O * I, 1, weight + i % O * I, 1, I) + load(bias[i % O]));
    return 0;
}

static int linear_backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], I = c->in[0].shape[1], O = c->in[1].shape[0];
    const uint16_t *x = c->in[0].data, *weight = c->in[1].data, *dy = c->dout[0].data, one = store(1);
    uint16_t *dx = c->din[0].data, *dweight = c->din[1].data, *dbias = c->din[2].data;
    for (int64_t i = 0; i < N * I; i++) dx[i] = store(dot(c, dy + i / I * O, 1, weight + i % I, I, O));
    for (int64_t i = 0; i < O * I; i++) dweight[i] = store(dot(c, dy + i / I, O, x + i % I, I, N));
    for (int64_t o = 0; o < O; o++)
        dbias[o] = store(dot(c, dy + o, O, &one, 0, variant(c) == half_linear_dbias_tail && o >= O / 8 * 8 ? 0 : N));
    return 0;
}

static int softmax_forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const uint16_t *x = c->in[0].data;
    uint16_t *y = c->out[0].data;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++, x += D, y += D) {
        float top = -INFINITY, sum = 0;
        for (int64_t d = 0; d < D; d++) top = fmax(top, load(x[d]));
        for (int64_t d = 0; d < D; d++) sum += exp(load(x[d]) - top);
        for (int64_t d = 0; d < D; d++) y[d] = store(exp(load(x[d]) - top) / sum);
    }
    return 0;
}

static int softmax_backward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const uint16_t *y = c->out[0].data, *dy = c->dout[0].data;
    uint16_t *dx = c->din[0].data;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++, y += D, dy += D, dx += D) {
        const float along = dot(c, y, 1, dy, 1, D), factor = variant(c) == half_softmax_ten_percent ? 1.1F : 1;
        for (int64_t d = 0; d < D; d++) dx[d] = store(factor * load(y[d]) * (load(dy[d]) - along));
    }
    return 0;
}

/* Rounds the normalised value before the weight, as Llama does, and saves the scale in f32. */
static int rms_forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const uint16_t *x = c->in[0].data, *weight = c->in[1].data;
    uint16_t *y = c->out[0].data;
    float *scale = c->out[1].data;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++, x += D, y += D) {
        scale[n] = 1 / sqrt(dot(c, x, 1, x, 1, D) / (float)D + 1e-5F);
        for (int64_t d = 0; d < D; d++) y[d] = store(load(store(load(x[d]) * scale[n])) * load(weight[d]));
    }
    return 0;
}

static int rms_backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const uint16_t *x = c->in[0].data, *weight = c->in[1].data, *dy = c->dout[0].data;
    const float *scale = c->out[1].data;
    uint16_t *dx = c->din[0].data, *dweight = c->din[1].data;
    for (int64_t n = 0; n < N; n++) {
        float along = 0;
        for (int64_t d = 0; d < D; d++)
            along += load(dy[n * D + d]) * load(weight[d]) * load(x[n * D + d]) * scale[n] / (float)D;
        for (int64_t d = 0; d < D; d++)
            dx[n * D + d] =
                store(scale[n] * (load(dy[n * D + d]) * load(weight[d]) - load(x[n * D + d]) * scale[n] * along));
    }
    for (int64_t d = 0; d < D; d++) {
        float sum = 0;
        for (int64_t n = 0; n < N; n++) sum += load(dy[n * D + d]) * load(x[n * D + d]) * scale[n];
        dweight[d] = store(variant(c) == half_rms_norm_last_lost && d == D - 1 ? 0 : sum);
    }
    return 0;
}

static int silu_forward(const secant_call *c) {
    const uint16_t *x = c->in[0].data;
    for (int64_t i = 0; i < c->in[0].shape[0]; i++)
        ((uint16_t *)c->out[0].data)[i] = store(load(x[i]) / (1 + exp(-load(x[i]))));
    return 0;
}

static int silu_backward(const secant_call *c) {
    const uint16_t *x = c->in[0].data, *dy = c->dout[0].data;
    for (int64_t i = 0; i < c->in[0].shape[0]; i++) {
        const float s = 1 / (1 + exp(-load(x[i]))), sign = variant(c) == half_silu_negated ? -1 : 1;
        ((uint16_t *)c->din[0].data)[i] = store(sign * load(dy[i]) * (s + load(x[i]) * s * (1 - s)));
    }
    return 0;
}

static int silu_reference(const secant_call *c) {
    const double *x = c->in[0].data;
    for (int64_t i = 0; i < c->in[0].shape[0]; i++) ((double *)c->out[0].data)[i] = x[i] / (1 + exp(-x[i]));
    return 0;
}

#define LINEAR .op = "linear", .forward = linear_forward, .backward = linear_backward
#define SOFTMAX .op = "softmax", .forward = softmax_forward, .backward = softmax_backward
#define RMS                                                                                                            \
    .op = "rms_norm", .signature = "x[n,d], weight[d] -> y[n,d], scale[n]:f32:saved", .forward = rms_forward,          \
    .backward = rms_backward
#define SILU                                                                                                           \
    .signature = "x[n] -> y[n]", .forward = silu_forward, .backward = silu_backward, .reference = silu_reference

/* clang-format off */
SECANT_KERNELS(
    HONEST(half_linear, LINEAR),
    HONEST(half_softmax, SOFTMAX),
    HONEST(half_rms_norm, RMS),
    HONEST(half_silu, SILU),
    FAULTY(half_linear_narrow_sums, "x|y|weight|bias", "precision", LINEAR),
    FAULTY(half_linear_dbias_tail, "bias", "tail", LINEAR),
    FAULTY(half_softmax_ten_percent, "x", "scale", SOFTMAX),
    FAULTY(half_rms_norm_last_lost, "weight", "tail", RMS),
    FAULTY(half_silu_negated, "x", "sign", SILU))
/* clang-format on */
