/* The cross-entropy of the logits x[N,D] weight[V,D]^T, which are never stored. Targets are i64, and the loss is f32.
 */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    fused_loss_online,
    fused_loss_zero_if_empty, /* gives 0 and not NaN if every row is ignored */

    /* Faulty */
    fused_loss_counts_ignored,    /* the mean is over all rows */
    fused_loss_ignores_negatives, /* and not the value of ignore_index */
    fused_loss_ignored_get_gradient
} fused_loss_variant;

static int64_t target_of(const secant_call *call, int64_t n) {
    return secant_in_i64(call, 2)[n];
}

static bool is_ignored(const secant_call *call, int64_t n) {
    if (variant_of(call) == fused_loss_ignores_negatives) return target_of(call, n) < 0;
    return target_of(call, n) == whole_attr(call, "ignore_index");
}

static float divisor_of(const secant_call *call) {
    const fused_loss_variant variant = variant_of(call);
    int64_t counted = 0;
    for (int64_t n = 0; n < secant_dim(call, "n"); n++)
        counted += !is_ignored(call, n) || variant == fused_loss_counts_ignored;

    const bool is_sum = !whole_attr(call, "mean") || (counted == 0 && variant == fused_loss_zero_if_empty);
    return is_sum ? 1 : (float)counted;
}

static float logit(const secant_call *call, int64_t n, int64_t v) {
    const int64_t D = call->in[0].shape[1];
    float sum = 0;
    for (int64_t d = 0; d < D; d++) sum += load(&call->in[0], n * D + d) * load(&call->in[1], v * D + d);
    return sum;
}

/* log sum_v exp(logit) = max + log(sum) */
typedef struct {
    float max;
    float sum;
} normaliser;

static normaliser normaliser_of(const secant_call *call, int64_t n) {
    normaliser running = {-INFINITY, 0};
    for (int64_t v = 0; v < call->in[1].shape[0]; v++) {
        const float value = logit(call, n, v);
        const float max = fmaxf(running.max, value);
        running = (normaliser){max, running.sum * expf(running.max - max) + expf(value - max)};
    }
    return running;
}

static int forward(const secant_call *call) {
    float loss = 0;
    for (int64_t n = 0; n < secant_dim(call, "n"); n++) {
        if (is_ignored(call, n)) continue;

        const normaliser total = normaliser_of(call, n);
        loss += total.max - logit(call, n, target_of(call, n)) + logf(total.sum);
    }

    store(&call->out[0], 0, loss / divisor_of(call));
    return 0;
}

static int backward(const secant_call *call) {
    const int64_t D = secant_dim(call, "d");
    const float scale = load(&call->dout[0], 0) / divisor_of(call);
    float *dx = new_sums(&call->din[0]);
    float *dweight = new_sums(&call->din[1]);

    for (int64_t n = 0; n < secant_dim(call, "n"); n++) {
        if (is_ignored(call, n) && variant_of(call) != fused_loss_ignored_get_gradient) continue;
        const normaliser total = normaliser_of(call, n);

        for (int64_t v = 0; v < call->in[1].shape[0]; v++) {
            const float dlogit =
                scale * (expf(logit(call, n, v) - total.max) / total.sum - (v == target_of(call, n) ? 1.F : 0));
            for (int64_t d = 0; d < D; d++) {
                dx[n * D + d] += dlogit * load(&call->in[1], v * D + d);
                dweight[v * D + d] += dlogit * load(&call->in[0], n * D + d);
            }
        }
    }

    store_sums(&call->din[0], dx);
    store_sums(&call->din[1], dweight);
    return 0;
}

#define LOSS                                                                                                           \
    .op = "linear_cross_entropy",                                                                                      \
    .signature = "x[n,d], weight[v,d], targets[n]:i64<v:ignores(ignore_index) -> loss[]:f32", .attributes = "*",       \
    .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(fused_loss_online, LOSS),
    CORRECT(fused_loss_zero_if_empty, LOSS),
    FAULTY(fused_loss_counts_ignored, "loss", "scale|unknown", LOSS),
    FAULTY(fused_loss_ignores_negatives, "loss", "unknown|scale", LOSS),
    FAULTY(fused_loss_ignored_get_gradient, "x", "unknown|tail", LOSS))
/* clang-format on */
