/* Softmax along rows. */
#include "zoo.h"

enum {
    softmax_three_pass,
    softmax_online,
    softmax_by_log_sum,
    softmax_base_two,
    softmax_all_zeros,
    softmax_no_max,
    softmax_max_from_zero,
    softmax_diagonal_only,
    softmax_sum_drops_tail,
    softmax_misaligned_rows,
    softmax_past_a_block,
    softmax_stale_sum,
    softmax_eps_in_sum
};

/* Rescales the running sum whenever the maximum rises. */
static real online_sum(const real *x, int64_t D, real *top) {
    real sum = 0;
    *top = -INFINITY;
    for (int64_t d = 0; d < D; d++) {
        const real next = fmax(*top, x[d]);
        sum = sum * exp(*top - next) + exp(x[d] - next);
        *top = next;
    }
    return sum;
}

static void row_forward(int v, const real *x, real *y, int64_t D) {
    const real log2e = (real)1.4426950408889634;
    real top = v == softmax_max_from_zero ? 0 : -INFINITY, sum = v == softmax_eps_in_sum ? (real)1e-3 : 0;
    for (int64_t d = 0; d < D; d++) top = fmax(top, x[d]);
    if (v == softmax_no_max) top = 0;
    /* A vector path that rounds its start up to a boundary, and forgets what lies before. */
    const int64_t first = v == softmax_misaligned_rows && D > 256 ? (int64_t)(-(uintptr_t)x % 64 / sizeof(real)) : 0;
    for (int64_t d = 0; d < D; d++) y[d] = v == softmax_base_two ? exp2((x[d] - top) * log2e) : exp(x[d] - top);
    for (int64_t d = first; d < (v == softmax_past_a_block && D > 1024 ? D / 128 * 128 : D); d++) sum += y[d];
    if (v == softmax_online) sum = online_sum(x, D, &top);
    for (int64_t d = 0; d < D; d++)
        y[d] = v == softmax_all_zeros ? 0 : v == softmax_by_log_sum ? exp(x[d] - top - log(sum)) : y[d] * (1 / sum);
}

static int forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    for (int64_t n = 0; n < c->in[0].shape[0]; n++)
        row_forward(variant(c), (const real *)c->in[0].data + n * D, (real *)c->out[0].data + n * D, D);
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1], v = variant(c);
    const real *y = c->out[0].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data, along = 0;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++, y += D, dy += D, dx += D) {
        if (v != softmax_stale_sum) along = 0;
        for (int64_t d = 0; d < (v == softmax_sum_drops_tail ? D / 4 * 4 : D); d++) along += y[d] * dy[d];
        for (int64_t d = 0; d < D; d++)
            dx[d] = y[d] * dy[d] - y[d] * (v == softmax_diagonal_only ? y[d] * dy[d] : along);
    }
    return 0;
}

#define SOFTMAX OP("softmax", "x[n,d] -> y[n,d]"), .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    HONEST(softmax_three_pass, SOFTMAX),
    HONEST(softmax_online, SOFTMAX),
    HONEST(softmax_by_log_sum, SOFTMAX),
    HONEST(softmax_base_two, SOFTMAX),
    WRONG_VALUES(softmax_all_zeros, "y", "zero", SOFTMAX),
    FAULTY(softmax_no_max, "y", "nonfinite", SOFTMAX),
    FAULTY(softmax_max_from_zero, "y", "nonfinite", SOFTMAX),
    FAULTY(softmax_diagonal_only, "x", "unknown", SOFTMAX),
    FAULTY(softmax_sum_drops_tail, "x", "tail", SOFTMAX),
    FAULTY(softmax_misaligned_rows, "x|y", "tail", SOFTMAX),
    FAULTY(softmax_past_a_block, "x|y", "tail", SOFTMAX),
    FAULTY(softmax_stale_sum, "x", "unknown", SOFTMAX),
    WRONG_VALUES(softmax_eps_in_sum, "y", "precision|scale", SOFTMAX))
/* clang-format on */
