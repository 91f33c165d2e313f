/* Functions that have no built-in op, and that trouble other checkers: kinks, ties, edges of domains, and extreme
 * scales. */
#include "zoo.h"

typedef enum {
    /* Correct */
    absolute,          /* has a kink at 0 */
    logarithm,         /* is steep near the edge of its domain */
    root,              /* is steep near the edge of its domain */
    square,            /* has outputs much larger than its large inputs */
    max_first_wins,    /* on a tie, a gets the whole gradient */
    max_splits_ties,   /* on a tie, a and b get half each */
    mean_of_sum,       /* has one output, which each input hardly moves */
    unequal_outputs,   /* has a huge constant output beside a small one that varies */
    running_sum,       /* has rounding errors that grow along the output */
    pool_first_wins,   /* on a tie, the left element gets the whole gradient */
    scaled_long_sum,   /* has a scalar input, whose gradient is a long sum */
    log_of_complement, /* has a domain with two edges */
    fast_sine,         /* oscillates within an ordinary step */

    /* Faulty */
    pool_ties_both_win,     /* on a tie, both elements get the whole gradient */
    square_zero_when_large, /* dx is zero where |x| > 1e5 */
    logarithm_clamped,      /* backward clamps x to at least 1e-6, and forward does not */
    root_half_missing,      /* dx lacks the factor 1/2 */
    max_picks_loser,        /* the gradient goes to the smaller of a and b */
    mean_not_divided,       /* dw is not divided by N */
    mean_last_lost,         /* the last element of dx is zero */
    small_output_wrong,     /* the gradient through the small output is 1% too large */
    running_sum_exclusive   /* dx[i] leaves out dy[i] */
} awkward_variant;

/* Functions of each element: y[i] = f(x[i]) */

static real elementwise_value(awkward_variant variant, real x) {
    switch (variant) {
    case absolute: return fabs(x);
    case logarithm:
    case logarithm_clamped: return log(x);
    case root:
    case root_half_missing: return sqrt(x);
    case log_of_complement: return -log(1 - x) - x * log(x);
    case fast_sine: return sin(20 * x);
    default: return x * x;
    }
}

static real elementwise_slope(awkward_variant variant, real x) {
    switch (variant) {
    case absolute: return (real)((x > 0) - (x < 0));
    case logarithm: return 1 / x;
    case logarithm_clamped: return 1 / fmax(x, (real)1e-6);
    case root: return 1 / (2 * sqrt(x));
    case root_half_missing: return 1 / sqrt(x);
    case log_of_complement: return 1 / (1 - x) - log(x) - 1;
    case fast_sine: return 20 * cos(20 * x);
    case square_zero_when_large: return fabs(x) > 1e5 ? 0 : 2 * x;
    default: return 2 * x;
    }
}

static int elementwise_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < N; i++) y[i] = elementwise_value(variant_of(call), x[i]);
    return 0;
}

static int elementwise_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    for (int64_t i = 0; i < N; i++) dx[i] = dy[i] * elementwise_slope(variant_of(call), x[i]);
    return 0;
}

/* y[i] = max(a[i], b[i]) */

static int maximum_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *a = call->in[0].data;
    const real *b = call->in[1].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < N; i++) y[i] = fmax(b[i], a[i]);
    return 0;
}

/* Returns the fraction of the gradient of max(a, b) that goes to a. */
static real fraction_to_a(awkward_variant variant, real a, real b) {
    if (variant == max_splits_ties && a == b) return (real)0.5;
    if (variant == max_picks_loser) return a >= b ? 0 : 1;
    return a >= b ? 1 : 0;
}

static int maximum_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *a = call->in[0].data;
    const real *b = call->in[1].data;
    const real *dy = call->dout[0].data;
    real *da = call->din[0].data;
    real *db = call->din[1].data;

    for (int64_t i = 0; i < N; i++) {
        const real fraction = fraction_to_a(variant_of(call), a[i], b[i]);
        da[i] = dy[i] * fraction;
        db[i] = dy[i] * (1 - fraction);
    }
    return 0;
}

/* y = mean(x + w) */

static int mean_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    const real *w = call->in[1].data;
    real *y = call->out[0].data;

    real sum = 0;
    for (int64_t i = 0; i < N; i++) sum += x[i] + w[i];
    *y = sum / (real)N;
    return 0;
}

static int mean_backward(const secant_call *call) {
    const awkward_variant variant = variant_of(call);
    const int64_t N = call->in[0].shape[0];
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;
    real *dw = call->din[1].data;

    const real gradient = *dy / (real)N;
    for (int64_t i = 0; i < N; i++) {
        dx[i] = gradient;
        dw[i] = variant == mean_not_divided ? gradient * (real)N : gradient;
    }
    if (variant == mean_last_lost) dx[N - 1] = 0;
    return 0;
}

/* y[i] = [1e6, x[i] / 1000] */

static int unequal_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < N; i++) {
        y[2 * i] = (real)1e6;
        y[2 * i + 1] = x[i] / 1000;
    }
    return 0;
}

static int unequal_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    const real divisor = variant_of(call) == small_output_wrong ? 990 : 1000;
    for (int64_t i = 0; i < N; i++) dx[i] = dy[2 * i + 1] / divisor;
    return 0;
}

/* y[i] = x[0] + ... + x[i] */

static int cumsum_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    real sum = 0;
    for (int64_t i = 0; i < N; i++) {
        sum += x[i];
        y[i] = sum;
    }
    return 0;
}

static int cumsum_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    real later_sum = 0;
    for (int64_t i = N - 1; i >= 0; i--) {
        dx[i] = variant_of(call) == running_sum_exclusive ? later_sum : later_sum + dy[i];
        later_sum += dy[i];
    }
    return 0;
}

/* y[i] = max(x[i,0], x[i,1]) */

static int pool_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < N; i++) y[i] = fmax(x[2 * i], x[2 * i + 1]);
    return 0;
}

static int pool_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    for (int64_t i = 0; i < N; i++) {
        const real left = x[2 * i];
        const real right = x[2 * i + 1];
        const bool left_wins = left >= right;
        const bool right_wins = variant_of(call) == pool_ties_both_win ? right >= left : right > left;

        dx[2 * i] = left_wins ? dy[i] : 0;
        dx[2 * i + 1] = right_wins ? dy[i] : 0;
    }
    return 0;
}

/* y[i] = s x[i], for a scalar s */

static int scaled_forward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    const real s = *(const real *)call->in[1].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < N; i++) y[i] = s * x[i];
    return 0;
}

static int scaled_backward(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const real *x = call->in[0].data;
    const real s = *(const real *)call->in[1].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;
    real *ds = call->din[1].data;

    real sum = 0;
    for (int64_t i = 0; i < N; i++) {
        dx[i] = s * dy[i];
        sum += dy[i] * x[i];
    }
    *ds = sum;
    return 0;
}

/* The fields of a descriptor for the functions NAME_forward and NAME_backward. */
#define KERNEL(name, its_signature) .signature = (its_signature), .forward = name##_forward, .backward = name##_backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(absolute, KERNEL(elementwise, "x[n] -> y[n]")),
    CORRECT(logarithm, KERNEL(elementwise, "x[n]>0 -> y[n]")),
    CORRECT(root, KERNEL(elementwise, "x[n]>0 -> y[n]")),
    CORRECT(square, KERNEL(elementwise, "x[n] -> y[n]")),
    CORRECT(fast_sine, KERNEL(elementwise, "x[n] -> y[n]")),
    CORRECT(max_first_wins, KERNEL(maximum, "a[n], b[n] -> y[n]")),
    CORRECT(max_splits_ties, KERNEL(maximum, "a[n], b[n] -> y[n]")),
    CORRECT(mean_of_sum, KERNEL(mean, "x[n], w[n] -> y[]")),
    CORRECT(unequal_outputs, KERNEL(unequal, "x[n] -> y[n,2]")),
    CORRECT(running_sum, KERNEL(cumsum, "x[n] -> y[n]")),
    CORRECT(pool_first_wins, KERNEL(pool, "x[n,2] -> y[n]")),
    CORRECT(scaled_long_sum, KERNEL(scaled, "x[n], s[] -> y[n]")),
    CORRECT(log_of_complement, KERNEL(elementwise, "x[n]>0<1 -> y[n]")),
    FAULTY(pool_ties_both_win, "x", "accumulation", KERNEL(pool, "x[n,2] -> y[n]")),
    FAULTY(square_zero_when_large, "x", "zero", KERNEL(elementwise, "x[n] -> y[n]")),
    FAULTY(logarithm_clamped, "x", "unknown", KERNEL(elementwise, "x[n]>0 -> y[n]")),
    FAULTY(root_half_missing, "x", "scale", KERNEL(elementwise, "x[n]>0 -> y[n]")),
    FAULTY(max_picks_loser, "a|b", "unknown", KERNEL(maximum, "a[n], b[n] -> y[n]")),
    FAULTY(mean_not_divided, "w", "scale", KERNEL(mean, "x[n], w[n] -> y[]")),
    FAULTY(mean_last_lost, "x", "tail", KERNEL(mean, "x[n], w[n] -> y[]")),
    FAULTY(small_output_wrong, "x", "scale", KERNEL(unequal, "x[n] -> y[n,2]")),
    FAULTY(running_sum_exclusive, "x", "shifted", KERNEL(cumsum, "x[n] -> y[n]")))
/* clang-format on */
