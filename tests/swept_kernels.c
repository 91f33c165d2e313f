/* Kernels whose faults need certain values, shared buffers or large shapes, for tests/sweep.t. Each is chosen by its
 * name. */
#include <math.h>
#include <secant/access.h>
#include <stdbool.h>

/* A kernel's `user` lists its faults, as words. */
static bool has(const secant_call *call, const char *fault) {
    return call->user && strstr(call->user, fault);
}

/* ---- Softmax */

static int softmax_forward(const secant_call *call) {
    const int64_t D = secant_dim(call, "d");
    for (int64_t n = 0; n < secant_dim(call, "n"); n++) {
        const float *x = secant_in_f32(call, 0) + n * D;
        float *y = secant_out_f32(call, 0) + n * D;

        float max = has(call, "low-start") ? -10000 : -INFINITY;
        float sum = 0;
        const bool skips_masked = !has(call, "masked-start");
        for (int64_t d = 0; d < D; d++) {
            if (x[d] == INFINITY) abort();
            if (skips_masked && x[d] == -INFINITY) continue;
            sum = sum * expf(max - fmaxf(max, x[d])) + expf(x[d] - fmaxf(max, x[d]));
            max = fmaxf(max, x[d]);
        }

        if (has(call, "long-rows") && D > 1000) sum *= 1.01F;
        for (int64_t d = 0; d < D; d++) y[d] = expf(x[d] - max) / sum;
    }
    return 0;
}

static int softmax_backward(const secant_call *call) {
    const int64_t D = secant_dim(call, "d");
    for (int64_t n = 0; n < secant_dim(call, "n"); n++) {
        const float *y = secant_out_f32(call, 0) + n * D;
        const float *dy = secant_dout_f32(call, 0) + n * D;
        float *dx = secant_din_f32(call, 0) + n * D;

        float dot = 0;
        for (int64_t d = 0; d < D; d++) dot += dy[d] * y[d];

        if (has(call, "two-steps")) {
            for (int64_t d = 0; d < D; d++) dx[d] = dy[d] - dot;
            for (int64_t d = 0; d < D; d++) dx[d] *= y[d];
        } else {
            for (int64_t d = 0; d < D; d++) dx[d] = y[d] * (dy[d] - dot);
        }
    }
    return 0;
}

/* ---- y = weight x + bias, with one weight and one bias for each column */

static int affine_forward(const secant_call *call) {
    const int64_t D = secant_dim(call, "d");
    const int64_t count = secant_count(&call->in[0]);
    const float *x = secant_in_f32(call, 0);
    float *y = secant_out_f32(call, 0);

    const float offset = has(call, "forward-offset") ? 0.5F : 0;
    const int64_t wrap = has(call, "wraps") ? (1 << 22) - 1 : INT64_MAX;
    for (int64_t i = 0; i < count; i++)
        y[i] = secant_in_f32(call, 1)[i % D] * x[i & wrap] + secant_in_f32(call, 2)[i % D] + offset;

    if (has(call, "overruns") && count > 1 << 20 && count % 16) y[count] = 0;
    return 0;
}

static int affine_backward(const secant_call *call) {
    const int64_t D = secant_dim(call, "d");
    const int64_t count = secant_count(&call->in[0]);
    float *x = secant_in_f32(call, 0);
    float *dy = secant_dout_f32(call, 0);
    float *dweight = secant_din_f32(call, 1);
    float *dbias = secant_din_f32(call, 2);

    if (!has(call, "adds")) memset(dweight, 0, (size_t)D * sizeof *dweight);
    memset(dbias, 0, (size_t)D * sizeof *dbias);

    const float least = has(call, "drops") ? 1e-12F : 0;
    const float most = has(call, "clamps") ? 65504 : INFINITY;
    const float dx_factor = has(call, "negated-dx") ? -1 : 1;
    const float dbias_factor = has(call, "doubled-dbias") ? 2 : 1;
    const int64_t lost_row = has(call, "loses-row") ? 512 : -1;
    const int64_t summed = has(call, "short-sum") ? 1 << 20 : count;
    for (int64_t i = 0; i < count; i++) {
        const float upstream = fabsf(dy[i]) < least ? 0 : fmaxf(-most, fminf(dy[i], most));
        secant_din_f32(call, 0)[i] = dx_factor * upstream * secant_in_f32(call, 1)[i % D];
        if (i < summed && i / D != lost_row) dweight[i % D] += upstream * x[i];
        dbias[i % D] += dbias_factor * upstream;
    }

    if (has(call, "clears-x")) memset(x, 0, (size_t)count * sizeof *x);
    if (has(call, "clears-dy")) memset(dy, 0, (size_t)count * sizeof *dy);
    return 0;
}

static int affine_reference(const secant_call *call) {
    const int64_t D = secant_dim(call, "d");
    for (int64_t i = 0; i < secant_count(&call->in[0]); i++)
        secant_out_f64(call, 0)[i] =
            secant_in_f64(call, 1)[i % D] * secant_in_f64(call, 0)[i] + secant_in_f64(call, 2)[i % D];
    return 0;
}

/* ---- The mean of each sequence, for any float dtype. That of an empty one is 0, or NaN if it is "unguarded". */

static int mean_of(const secant_call *call, bool is_guarded) {
    const int64_t T = secant_dim(call, "t");
    for (int64_t b = 0; b < secant_dim(call, "b"); b++) {
        const int32_t length = secant_in_i32(call, 1)[b];
        double sum = 0;
        for (int64_t t = 0; t < length; t++) sum += secant_get(&call->in[0], b * T + t);
        secant_set(&call->out[0], b, length == 0 && is_guarded ? 0 : sum / length);
    }
    return 0;
}

static int mean_forward(const secant_call *call) {
    return mean_of(call, !has(call, "unguarded"));
}

static int guarded_mean(const secant_call *call) {
    return mean_of(call, true);
}

static int refuses_empty(const secant_call *call) {
    for (int64_t b = 0; b < secant_dim(call, "b"); b++)
        if (secant_in_i32(call, 1)[b] == 0) return 1;
    return mean_of(call, true);
}

/* ---- y[n] = x[n] + n, whose rows are not independent of their place */

static int add_place(const secant_call *call) {
    const int64_t D = secant_dim(call, "d");
    for (int64_t n = 0; n < secant_dim(call, "n"); n++)
        for (int64_t i = n * D; i < (n + 1) * D; i++)
            secant_set(&call->out[0], i, secant_get(&call->in[0], i) + (double)n);
    return 0;
}

/* ---- y = x, but 2 x from row 2048 on */

static int copy(const secant_call *call) {
    memcpy(call->out[0].data, call->in[0].data, (size_t)secant_count(&call->in[0]) * sizeof(float));
    return 0;
}

static int double_late_rows(const secant_call *call) {
    const int64_t first_late = 2048 * secant_dim(call, "d");
    for (int64_t i = 0; i < secant_count(&call->in[0]); i++)
        secant_out_f64(call, 0)[i] = secant_in_f64(call, 0)[i] * (i < first_late ? 1 : 2);
    return 0;
}

#define KERNEL(kernel_name, faults, ...)                                                                               \
    { .name = (kernel_name), .dtype = SECANT_F32, .user = (faults), __VA_ARGS__ }
#define SOFTMAX .op = "softmax", .forward = softmax_forward, .backward = softmax_backward
#define LOGITS .signature = "x[n,d]:logits -> y[n,d]"
#define AFFINE_OF(text)                                                                                                \
    .signature = (text), .forward = affine_forward, .backward = affine_backward, .reference = affine_reference
#define AFFINE AFFINE_OF("x[n,d], weight[d], bias[d] -> y[n,d]")
#define ACCUMULATING AFFINE_OF("x[n,d], weight[d]:accumulates, bias[d] -> y[n,d]")
#define MEAN(range, mean)                                                                                              \
    .signature = "x[b,t], lengths[b]" range "<=t -> y[b]", .forward = mean_forward, .reference = (mean)

/* clang-format off */
SECANT_KERNELS(
    KERNEL("softmax", "", SOFTMAX, LOGITS, .aliases = "y=x, grad/x=grad/y, grad/x=y"),
    KERNEL("refuses_inf", "", LOGITS, .forward = softmax_forward, .backward = softmax_backward),
    KERNEL("masked_start", "masked-start", SOFTMAX),
    KERNEL("masked_start_declared", "masked-start", SOFTMAX, LOGITS),
    KERNEL("two_steps", "two-steps", SOFTMAX, .aliases = "grad/x=grad/y"),
    KERNEL("two_steps_over_output", "two-steps", SOFTMAX, .aliases = "grad/x=y"),
    KERNEL("low_start", "low-start long-rows", SOFTMAX),
    KERNEL("affine", "", AFFINE),
    KERNEL("drops", "drops", AFFINE),
    KERNEL("clamps", "clamps", AFFINE),
    KERNEL("four_faults", "forward-offset negated-dx doubled-dbias clears-dy", AFFINE),
    KERNEL("only_forward", "forward-offset", AFFINE),
    KERNEL("mutates", "clears-x clears-dy", AFFINE, .mutates = "x, grad"),
    KERNEL("mutates_more", "clears-x clears-dy", AFFINE, .mutates = "0"),
    KERNEL("accumulates", "adds", ACCUMULATING),
    KERNEL("does_not_accumulate", "", ACCUMULATING),
    KERNEL("wraps", "wraps", AFFINE),
    KERNEL("overruns", "overruns", AFFINE),
    KERNEL("short_sum", "short-sum", AFFINE),
    KERNEL("loses_row", "loses-row", AFFINE),
    KERNEL("forgets_late_rows", "", .signature = "x[n,d] -> y[n,d]", .forward = copy, .reference = double_late_rows),
    KERNEL("mean", "", MEAN(">=0", guarded_mean)),
    KERNEL("empty_declared", "unguarded", MEAN(">=0", guarded_mean)),
    KERNEL("empty_in_reference", "unguarded", MEAN("", guarded_mean)),
    KERNEL("empty_undefined", "unguarded", MEAN("", refuses_empty)),
    KERNEL("never_empty", "unguarded", MEAN(">=1", guarded_mean)),
    KERNEL("add_place", "", .signature = "x[n,d] -> y[n,d]", .forward = add_place, .reference = add_place))
/* clang-format on */
