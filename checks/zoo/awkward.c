/* Functions with no built-in op that trouble other checkers: kinks, ties, edges of domains, and wild scales. */
#include "zoo.h"

enum {
    absolute,
    logarithm,
    root,
    square,
    max_first_wins,
    max_splits_ties,
    mean_of_sum,
    unequal_outputs,
    running_sum,
    pool_first_wins,
    scaled_long_sum,
    log_of_complement,
    pool_ties_both_win,
    fast_sine,
    square_zero_when_large,
    logarithm_clamped,
    root_half_missing,
    max_picks_loser,
    mean_not_divided,
    mean_last_lost,
    small_output_wrong,
    running_sum_exclusive
};

static real unary(int v, real x, real *slope) {
    switch (v) {
    case absolute: return *slope = (real)((x > 0) - (x < 0)), fabs(x);
    case logarithm: return *slope = 1 / x, log(x);
    case logarithm_clamped: return *slope = 1 / fmax(x, (real)1e-6), log(x);
    case root: return *slope = 1 / (2 * sqrt(x)), sqrt(x);
    case root_half_missing: return *slope = 1 / sqrt(x), sqrt(x);
    case log_of_complement: return *slope = 1 / (1 - x) - log(x) - 1, -log(1 - x) - x * log(x);
    case fast_sine: return *slope = 20 * cos(20 * x), sin(20 * x);
    default: return *slope = v == square_zero_when_large && fabs(x) > 1e5 ? 0 : 2 * x, x * x;
    }
}

/* Each of these serves as forward, and with `back` as backward. */
static int each(const secant_call *c, bool back) {
    const real *x = c->in[0].data, *dy = c->dout[0].data;
    real *to = back ? c->din[0].data : c->out[0].data, slope;
    for (int64_t i = 0; i < c->in[0].shape[0]; i++) {
        to[i] = unary(variant(c), x[i], &slope);
        if (back) to[i] = dy[i] * slope;
    }
    return 0;
}

static int maximum(const secant_call *c, bool back) {
    const real *a = c->in[0].data, *b = c->in[1].data, *dy = c->dout[0].data;
    real *y = c->out[0].data, *da = c->din[0].data, *db = c->din[1].data;
    for (int64_t i = 0; i < c->in[0].shape[0]; i++) {
        const real share = a[i] == b[i] && variant(c) == max_splits_ties
                               ? (real)0.5
                               : (real)((a[i] >= b[i]) != (variant(c) == max_picks_loser));
        if (back)
            da[i] = dy[i] * share, db[i] = dy[i] * (1 - share);
        else
            y[i] = fmax(a[i], b[i]);
    }
    return 0;
}

static int mean(const secant_call *c, bool back) {
    const int64_t N = c->in[0].shape[0], v = variant(c);
    const real *x = c->in[0].data, *w = c->in[1].data;
    real *dx = c->din[0].data, *dw = c->din[1].data, sum = 0;
    for (int64_t i = 0; i < N; i++) {
        sum += x[i] + w[i];
        if (back) dx[i] = dw[i] = *(const real *)c->dout[0].data / (real)N;
        if (back && v == mean_not_divided) dw[i] *= (real)N;
    }
    if (back && v == mean_last_lost) dx[N - 1] = 0;
    if (!back) *(real *)c->out[0].data = sum / (real)N;
    return 0;
}

/* y[n] = [1e6, x[n] / 1000] */
static int unequal(const secant_call *c, bool back) {
    const real *x = c->in[0].data, *dy = c->dout[0].data;
    real *y = c->out[0].data, *dx = c->din[0].data;
    for (int64_t i = 0; i < c->in[0].shape[0]; i++)
        if (back)
            dx[i] = dy[2 * i + 1] / (variant(c) == small_output_wrong ? 990 : 1000);
        else
            y[2 * i] = (real)1e6, y[2 * i + 1] = x[i] / 1000;
    return 0;
}

static int scan(const secant_call *c, bool back) {
    const int64_t N = c->in[0].shape[0];
    const real *from = back ? c->dout[0].data : c->in[0].data;
    real *to = back ? c->din[0].data : c->out[0].data, sum = 0;
    for (int64_t step = 0; step < N; step++) {
        const int64_t i = back ? N - 1 - step : step;
        to[i] = back && variant(c) == running_sum_exclusive ? sum : sum + from[i];
        sum += from[i];
    }
    return 0;
}

/* y[n] = max(x[n,0], x[n,1]) */
static int pool(const secant_call *c, bool back) {
    const real *x = c->in[0].data, *dy = c->dout[0].data;
    for (int64_t i = 0; i < 2 * c->in[0].shape[0]; i++) {
        const bool wins = x[i] > x[i ^ 1] || (x[i] == x[i ^ 1] && (i % 2 == 0 || variant(c) == pool_ties_both_win));
        if (back)
            ((real *)c->din[0].data)[i] = wins ? dy[i / 2] : 0;
        else
            ((real *)c->out[0].data)[i / 2] = fmax(x[i], x[i ^ 1]);
    }
    return 0;
}

/* y = s x */
static int scaled(const secant_call *c, bool back) {
    const real *x = c->in[0].data, *dy = c->dout[0].data, s = *(const real *)c->in[1].data;
    real *to = back ? c->din[0].data : c->out[0].data, sum = 0;
    for (int64_t i = 0; i < c->in[0].shape[0]; i++) to[i] = s * (back ? dy[i] : x[i]), sum += back ? dy[i] * x[i] : 0;
    if (back) *(real *)c->din[1].data = sum;
    return 0;
}

#define BOTH_WAYS(f)                                                                                                   \
    static int f##_forward(const secant_call *c) { return f(c, false); }                                               \
    static int f##_backward(const secant_call *c) { return f(c, true); }

BOTH_WAYS(each)
BOTH_WAYS(maximum)
BOTH_WAYS(mean)
BOTH_WAYS(unequal)
BOTH_WAYS(scan)
BOTH_WAYS(pool)
BOTH_WAYS(scaled)

#define AS(f, text) .signature = (text), .forward = f##_forward, .backward = f##_backward

/* clang-format off */
SECANT_KERNELS(
    HONEST(absolute, AS(each, "x[n] -> y[n]")),
    HONEST(logarithm, AS(each, "x[n]>0 -> y[n]")),
    HONEST(root, AS(each, "x[n]>0 -> y[n]")),
    HONEST(square, AS(each, "x[n] -> y[n]")),
    HONEST(fast_sine, AS(each, "x[n] -> y[n]")),
    HONEST(max_first_wins, AS(maximum, "a[n], b[n] -> y[n]")),
    HONEST(max_splits_ties, AS(maximum, "a[n], b[n] -> y[n]")),
    HONEST(mean_of_sum, AS(mean, "x[n], w[n] -> y[]")),
    HONEST(unequal_outputs, AS(unequal, "x[n] -> y[n,2]")),
    HONEST(running_sum, AS(scan, "x[n] -> y[n]")),
    HONEST(pool_first_wins, AS(pool, "x[n,2] -> y[n]")),
    HONEST(scaled_long_sum, AS(scaled, "x[n], s[] -> y[n]")),
    HONEST(log_of_complement, AS(each, "x[n]>0<1 -> y[n]")),
    FAULTY(pool_ties_both_win, "x", "accumulation", AS(pool, "x[n,2] -> y[n]")),
    FAULTY(square_zero_when_large, "x", "zero", AS(each, "x[n] -> y[n]")),
    FAULTY(logarithm_clamped, "x", "unknown", AS(each, "x[n]>0 -> y[n]")),
    FAULTY(root_half_missing, "x", "scale", AS(each, "x[n]>0 -> y[n]")),
    FAULTY(max_picks_loser, "a|b", "unknown", AS(maximum, "a[n], b[n] -> y[n]")),
    FAULTY(mean_not_divided, "w", "scale", AS(mean, "x[n], w[n] -> y[]")),
    FAULTY(mean_last_lost, "x", "tail", AS(mean, "x[n], w[n] -> y[]")),
    FAULTY(small_output_wrong, "x", "scale", AS(unequal, "x[n] -> y[n,2]")),
    FAULTY(running_sum_exclusive, "x", "shifted", AS(scan, "x[n] -> y[n]")))
/* clang-format on */
