/* Layer norm, which saves its statistics in the workspace. */
#include "zoo.h"

enum {
    norm_two_pass,
    norm_welford,
    norm_double_sums,
    norm_accumulates,
    norm_unbiased,
    norm_eps_outside,
    norm_one_pass,
    norm_no_eps,
    norm_mean_term_missing,
    norm_weight_forgotten,
    norm_dweight_last_row,
    norm_dbias_mean,
    norm_dweight_of_x,
    norm_overwrites,
    norm_never_clears,
    norm_first_rows_stats
};

typedef struct {
    real mean, scale;
} stats;

static size_t workspace(const secant_call *c) { return (size_t)c->in[0].shape[0] * sizeof(stats); }

static stats stats_of(int v, const real *x, int64_t D) {
    const real eps = v == norm_no_eps ? 0 : (real)1e-5;
    real mean = 0, squares = 0;
    double wide = 0;
    for (int64_t d = 0; v == norm_welford && d < D; d++) {
        const real gap = x[d] - mean;
        mean += gap / (real)(d + 1);
        squares += gap * (x[d] - mean);
    }
    if (v != norm_welford) {
        for (int64_t d = 0; d < D; d++) mean += x[d], wide += x[d];
        mean = v == norm_double_sums ? (real)(wide / (double)D) : mean * (1 / (real)D);
        for (int64_t d = 0; d < D; d++) squares += v == norm_one_pass ? x[d] * x[d] : (x[d] - mean) * (x[d] - mean);
    }
    const real variance =
        fmax(squares / (real)(D - (v == norm_unbiased && D > 1)) - (v == norm_one_pass ? mean * mean : 0), (real)0);
    return (stats){mean, 1 / (v == norm_eps_outside ? sqrt(variance) + eps : sqrt(variance + eps))};
}

static int forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = c->in[0].data, *weight = c->in[1].data, *bias = c->in[2].data;
    real *y = c->out[0].data;
    for (int64_t n = 0; n < c->in[0].shape[0]; n++, x += D, y += D) {
        const stats s = ((stats *)c->workspace)[n] = stats_of(variant(c), x, D);
        for (int64_t d = 0; d < D; d++) y[d] = (x[d] - s.mean) * s.scale * weight[d] + bias[d];
    }
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1], v = variant(c);
    const real *x = c->in[0].data, *weight = c->in[1].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data, *dweight = c->din[1].data, *dbias = c->din[2].data;
    for (int k = 0; k < 3; k++)
        if (v != norm_accumulates && !(v == norm_overwrites && k != 2) && !(v == norm_never_clears && k == 1))
            clear(&c->din[k]);
    for (int64_t n = 0; n < N; n++, x += D, dy += D, dx += D) {
        const stats s = ((const stats *)c->workspace)[v == norm_first_rows_stats ? 0 : n];
        real g_mean = 0, gu_mean = 0;
        for (int64_t d = 0; d < D; d++) {
            const real g = v == norm_weight_forgotten ? dy[d] : dy[d] * weight[d];
            g_mean += v == norm_mean_term_missing ? 0 : g / (real)D;
            gu_mean += g * (x[d] - s.mean) * s.scale / (real)D;
        }
        for (int64_t d = 0; d < D; d++) {
            const real u = (x[d] - s.mean) * s.scale, g = v == norm_weight_forgotten ? dy[d] : dy[d] * weight[d];
            dx[d] += (g - g_mean - u * gu_mean) * s.scale;
            dweight[d] = (v == norm_dweight_last_row ? 0 : dweight[d]) + dy[d] * (v == norm_dweight_of_x ? x[d] : u);
            dbias[d] += v == norm_dbias_mean ? dy[d] / (real)N : dy[d];
        }
    }
    return 0;
}

#define NORM                                                                                                           \
    OP("layer_norm", "x[n,d], weight[d], bias[d] -> y[n,d]"), .forward = forward, .backward = backward,                \
                                                              .workspace = workspace

/* clang-format off */
SECANT_KERNELS(
    HONEST(norm_two_pass, NORM),
    HONEST(norm_welford, NORM),
    HONEST(norm_double_sums, NORM),
    HONEST(norm_accumulates, NORM, .flags = SECANT_ACCUMULATES),
    FAULTY(norm_unbiased, "x|y", "unknown|scale", NORM),
    WRONG_VALUES(norm_eps_outside, "x|y", "unknown|precision", NORM),
    WRONG_VALUES(norm_one_pass, "x|y", "precision", NORM),
    WRONG_VALUES(norm_no_eps, "x|y", "nonfinite|precision", NORM),
    FAULTY(norm_mean_term_missing, "x", "unknown", NORM),
    FAULTY(norm_weight_forgotten, "x", "unknown", NORM),
    FAULTY(norm_dweight_last_row, "weight", "accumulation", NORM),
    FAULTY(norm_dbias_mean, "bias", "scale", NORM),
    FAULTY(norm_dweight_of_x, "weight", "unknown", NORM),
    FAULTY(norm_overwrites, "bias", "accumulation", NORM, .flags = SECANT_ACCUMULATES),
    FAULTY(norm_never_clears, "weight", "accumulation", NORM),
    FAULTY(norm_first_rows_stats, "x|weight", "unknown", NORM))
/* clang-format on */
