/* The tuned binary cross-entropy of logits. With logits x [N,D], targets t [N,D] and mask [N]:
 *
 *     loss[n] = mask[n] sum_d (max(x, 0) - x t + log(1 + exp(-|x|)))
 *
 * A row whose mask is 0 is not read. */
#include "cpu/vector_math.h"

enum { IN_LOGITS, IN_TARGETS, IN_MASK };

/* Returns the loss of one row, before its mask. */
static real row_loss(const real *logits, const real *targets, int64_t D) {
    vec sums = {0};
    for (int64_t d = 0; d < D; d += SIMD_LANES) {
        const vec x = vec_load(logits + d, D - d);
        const vec target = vec_load(targets + d, D - d);
        const vec is_positive = vec_select(x > 0, vec_broadcast(1), vec_broadcast(0));
        const vec logarithm = vec_log1p_unit_interval(vec_exp_nonpositive(vec_negative_abs(x)));
        const vec loss = x * (is_positive - target) + logarithm;
        sums += vec_select(vec_loaded_lanes(D - d), loss, vec_broadcast(0));
    }
    return vec_sum(sums);
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_LOGITS].shape[0];
    const int64_t D = call->in[IN_LOGITS].shape[1];
    const real *logits = call->in[IN_LOGITS].data;
    const real *targets = call->in[IN_TARGETS].data;
    const real *mask = call->in[IN_MASK].data;
    real *loss = call->out[0].data;

    for (int64_t n = 0; n < N; n++) {
        const real unmasked = mask[n] == 0 ? 0 : row_loss(logits + n * D, targets + n * D, D);
        loss[n] = mask[n] * unmasked;
    }
    return 0;
}

/* dlogits[n,d] = mask[n] dloss[n] (sigmoid(x) - t) */
static int backward(const secant_call *call) {
    const int64_t N = call->in[IN_LOGITS].shape[0];
    const int64_t D = call->in[IN_LOGITS].shape[1];
    const real *logits = call->in[IN_LOGITS].data;
    const real *targets = call->in[IN_TARGETS].data;
    const real *mask = call->in[IN_MASK].data;
    const real *dloss = call->dout[0].data;
    real *dlogits = call->din[IN_LOGITS].data;

    for (int64_t n = 0; n < N; n++) {
        if (mask[n] == 0) {
            memset(dlogits + n * D, 0, bytes_of_reals(D));
            continue;
        }

        const real weight = mask[n] * dloss[n];
        const int64_t end = (n + 1) * D;
        for (int64_t i = n * D; i < end; i += SIMD_LANES) {
            const vec probability = vec_sigmoid(vec_load(logits + i, end - i));
            vec_store(dlogits + i, weight * (probability - vec_load(targets + i, end - i)), end - i);
        }
    }
    return 0;
}

DEFINE_KERNEL(sigmoid_cross_entropy, .forward = forward, .backward = backward);
