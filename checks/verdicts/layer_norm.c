/* A two-pass layer norm of N rows of D elements, judged by the built-in op or by a reference of its own. */
#include "../zoo/zoo.h"

typedef enum {
    /* Correct */
    norm_built_in,
    norm_own_reference,
    norm_after_residual, /* normalises x + residual, a sum that rounds, and has no weight or bias */

    /* Faulty */
    norm_wrong_eps,        /* has WRONG_EPS in place of the attribute */
    norm_eps_outside_root, /* adds eps to the standard deviation */
    norm_sample_variance   /* divides the sum of squares by D - 1 */
} norm_variant;

enum { IN_X = 0, IN_RESIDUAL = 1, IN_WEIGHT = 1, IN_BIAS = 2 };

static const float WRONG_EPS = 1e-6F;

static float deviation_of(const secant_call *call, float squares, int64_t D) {
    const float eps = (float)secant_attr(call, "eps");
    switch (variant_of(call)) {
    case norm_wrong_eps: return sqrt(squares / (float)D + WRONG_EPS);
    case norm_eps_outside_root: return sqrt(squares / (float)D) + eps;
    case norm_sample_variance: return sqrt(squares / (float)(D > 1 ? D - 1 : 1) + eps);
    default: return sqrt(squares / (float)D + eps);
    }
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const bool has_residual = variant_of(call) == norm_after_residual;

    for (int64_t n = 0; n < N; n++) {
        float *y = (float *)call->out[0].data + n * D;
        memcpy(y, (const float *)call->in[IN_X].data + n * D, (size_t)D * sizeof *y);
        if (has_residual) {
            const float *residual = (const float *)call->in[IN_RESIDUAL].data + n * D;
            for (int64_t d = 0; d < D; d++) y[d] += residual[d];
        }

        float sum = 0;
        for (int64_t d = 0; d < D; d++) sum += y[d];
        for (int64_t d = 0; d < D; d++) y[d] -= sum / (float)D;

        float squares = 0;
        for (int64_t d = 0; d < D; d++) squares += y[d] * y[d];
        const float deviation = deviation_of(call, squares, D);
        for (int64_t d = 0; d < D; d++) y[d] /= deviation;
        if (has_residual) continue;

        const float *weight = call->in[IN_WEIGHT].data;
        const float *bias = call->in[IN_BIAS].data;
        for (int64_t d = 0; d < D; d++) y[d] = y[d] * weight[d] + bias[d];
    }
    return 0;
}

static int reference(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const bool has_residual = variant_of(call) == norm_after_residual;

    for (int64_t n = 0; n < N; n++) {
        double *y = (double *)call->out[0].data + n * D;
        memcpy(y, (const double *)call->in[IN_X].data + n * D, (size_t)D * sizeof *y);
        if (has_residual) {
            const double *residual = (const double *)call->in[IN_RESIDUAL].data + n * D;
            for (int64_t d = 0; d < D; d++) y[d] += residual[d];
        }

        double sum = 0;
        for (int64_t d = 0; d < D; d++) sum += y[d];
        for (int64_t d = 0; d < D; d++) y[d] -= sum / (double)D;

        double squares = 0;
        for (int64_t d = 0; d < D; d++) squares += y[d] * y[d];
        const double deviation = sqrt(squares / (double)D + secant_attr(call, "eps"));
        for (int64_t d = 0; d < D; d++) y[d] /= deviation;
        if (has_residual) continue;

        const double *weight = call->in[IN_WEIGHT].data;
        const double *bias = call->in[IN_BIAS].data;
        for (int64_t d = 0; d < D; d++) y[d] = y[d] * weight[d] + bias[d];
    }
    return 0;
}

#define BUILT_IN .op = "layer_norm", .forward = forward, .attributes = "eps=*"
#define OWN(inputs) .signature = inputs " -> y[n,d]; eps=1e-5", .forward = forward, .reference = reference

/* clang-format off */
SECANT_KERNELS(
    VARIANT(norm_built_in, BUILT_IN),
    VARIANT(norm_own_reference, OWN("x[n,d], weight[d], bias[d]")),
    VARIANT(norm_after_residual, OWN("x[n,d], residual[n,d]")),
    VARIANT(norm_wrong_eps, BUILT_IN),
    VARIANT(norm_eps_outside_root, BUILT_IN),
    VARIANT(norm_sample_variance, BUILT_IN))
/* clang-format on */
