/* The softmax of each row of x[N,D]. */
#include "zoo.h"

typedef enum {
    /* Correct */
    softmax_three_pass, /* takes the maximum, then the sum, then the quotients */
    softmax_online,     /* takes the maximum and the sum in one pass */
    softmax_by_log_sum, /* subtracts the logarithm of the sum in the exponent */
    softmax_base_two,   /* uses exp2 */

    /* Faulty */
    softmax_all_zeros,       /* y is zero, and so is dx, which agrees with it */
    softmax_no_max,          /* the maximum is not subtracted, so exp overflows */
    softmax_max_from_zero,   /* the maximum starts from 0, so a row of very negative values gives 0 / 0 */
    softmax_diagonal_only,   /* backward has only the diagonal of the Jacobian */
    softmax_sum_drops_tail,  /* the sum in backward drops the terms past the last multiple of 4 */
    softmax_misaligned_rows, /* for D > 256, the sum drops the terms before the row's first 64-byte boundary */
    softmax_past_a_block,    /* for D > 1024, the sum drops the terms past the last multiple of 128 */
    softmax_stale_sum,       /* the sum in backward is not reset between rows */
    softmax_eps_in_sum       /* 0.001 is added to the denominator */
} softmax_variant;

#define LOG2_E ((real)1.4426950408889634)

static real maximum_of(softmax_variant variant, const real *x, int64_t D) {
    if (variant == softmax_no_max) return 0;

    real maximum = variant == softmax_max_from_zero ? 0 : -INFINITY;
    for (int64_t d = 0; d < D; d++) maximum = fmax(maximum, x[d]);
    return maximum;
}

/* Returns the sum of a row's exponentials. The address of `x`, the row itself, decides what a misaligned sum drops. */
static real sum_of(softmax_variant variant, const real *exponentials, const real *x, int64_t D) {
    int64_t first = 0;
    int64_t end = D;
    if (variant == softmax_misaligned_rows && D > 256) {
        const uintptr_t bytes_to_boundary = -(uintptr_t)x % 64;
        first = (int64_t)(bytes_to_boundary / sizeof(real));
    }
    if (variant == softmax_past_a_block && D > 1024) end = without_tail(D, 128);

    real sum = variant == softmax_eps_in_sum ? (real)1e-3 : 0;
    for (int64_t d = first; d < end; d++) sum += exponentials[d];
    return sum;
}

/* Returns the sum of exp(x - maximum) from one pass, which rescales the running sum whenever the maximum rises. */
static real online_sum(const real *x, int64_t D) {
    real maximum = -INFINITY;
    real sum = 0;
    for (int64_t d = 0; d < D; d++) {
        const real new_maximum = fmax(maximum, x[d]);
        sum = sum * exp(maximum - new_maximum) + exp(x[d] - new_maximum);
        maximum = new_maximum;
    }
    return sum;
}

static void row_forward(softmax_variant variant, const real *x, real *y, int64_t D) {
    const real maximum = maximum_of(variant, x, D);
    for (int64_t d = 0; d < D; d++) {
        const real shifted = x[d] - maximum;
        y[d] = variant == softmax_base_two ? exp2(shifted * LOG2_E) : exp(shifted);
    }

    const real sum = variant == softmax_online ? online_sum(x, D) : sum_of(variant, y, x, D);
    for (int64_t d = 0; d < D; d++) {
        if (variant == softmax_all_zeros)
            y[d] = 0;
        else if (variant == softmax_by_log_sum)
            y[d] = exp(x[d] - maximum - log(sum));
        else
            y[d] *= 1 / sum;
    }
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t n = 0; n < N; n++) row_forward(variant_of(call), x + n * D, y + n * D, D);
    return 0;
}

/* dx = y dy - y (y . dy), for each row */
static int backward(const secant_call *call) {
    const softmax_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const int64_t D = call->in[0].shape[1];
    const int64_t terms = variant == softmax_sum_drops_tail ? without_tail(D, 4) : D;

    real y_dot_dy = 0;
    for (int64_t n = 0; n < N; n++) {
        const real *y = (const real *)call->out[0].data + n * D;
        const real *dy = (const real *)call->dout[0].data + n * D;
        real *dx = (real *)call->din[0].data + n * D;

        if (variant != softmax_stale_sum) y_dot_dy = 0;
        for (int64_t d = 0; d < terms; d++) y_dot_dy += y[d] * dy[d];

        for (int64_t d = 0; d < D; d++) {
            const real own_term = y[d] * dy[d];
            dx[d] = own_term - y[d] * (variant == softmax_diagonal_only ? own_term : y_dot_dy);
        }
    }
    return 0;
}

#define SOFTMAX OP("softmax", "x[n,d] -> y[n,d]"), .forward = forward, .backward = backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(softmax_three_pass, SOFTMAX),
    CORRECT(softmax_online, SOFTMAX),
    CORRECT(softmax_by_log_sum, SOFTMAX),
    CORRECT(softmax_base_two, SOFTMAX),
    NEEDS_REFERENCE(softmax_all_zeros, "y", "zero", SOFTMAX),
    FAULTY(softmax_no_max, "y", "nonfinite", SOFTMAX),
    FAULTY(softmax_max_from_zero, "y", "nonfinite", SOFTMAX),
    FAULTY(softmax_diagonal_only, "x", "formula|unknown", SOFTMAX),
    FAULTY(softmax_sum_drops_tail, "x", "tail", SOFTMAX),
    FAULTY(softmax_misaligned_rows, "x|y", "tail", SOFTMAX),
    FAULTY(softmax_past_a_block, "x|y", "tail", SOFTMAX),
    FAULTY(softmax_stale_sum, "x", "unknown", SOFTMAX),
    NEEDS_REFERENCE(softmax_eps_in_sum, "y", "formula", SOFTMAX))
/* clang-format on */
