/* Layer norm of each row of x[N,D], with weight[D] and bias[D]. Forward saves the rows' statistics in the workspace. */
#include "zoo.h"

typedef enum {
    /* Correct */
    norm_two_pass,    /* takes the mean, and then the squared deviations from it */
    norm_welford,     /* takes both in one pass, by Welford's method */
    norm_double_sums, /* sums for the mean in f64 */
    norm_accumulates, /* adds to the gradients, and declares that */

    /* Faulty */
    norm_unbiased,          /* the variance is divided by D - 1 */
    norm_eps_outside,       /* eps is added to the standard deviation, in place of the variance */
    norm_one_pass,          /* the variance is mean(x^2) - mean(x)^2, which cancels when the mean is large */
    norm_no_eps,            /* eps is left out, so a constant row divides by zero */
    norm_mean_term_missing, /* dx lacks the term that comes through the mean */
    norm_weight_forgotten,  /* dx is computed as if the weight were 1 */
    norm_dweight_last_row,  /* each row overwrites dweight, where it should add to it */
    norm_dbias_mean,        /* dbias is the mean over the rows, in place of the sum */
    norm_dweight_of_x,      /* dweight is built from x, in place of the normalised x */
    norm_overwrites,        /* declares that it adds to the gradients, but overwrites dbias */
    norm_never_clears,      /* adds to what dweight held before, and does not declare that */
    norm_first_rows_stats   /* backward uses the statistics of row 0 for every row */
} norm_variant;

/* The places of the inputs in the signature. */
enum { IN_X, IN_WEIGHT, IN_BIAS };

typedef struct {
    real mean;
    real inverse_std;
} row_statistics;

typedef struct {
    real mean;
    real sum_of_squares; /* of the deviations from the mean; for norm_one_pass, of x itself */
} row_moments;

static size_t workspace_size(const secant_call *call) {
    return (size_t)call->in[IN_X].shape[0] * sizeof(row_statistics);
}

static row_moments welford_moments(const real *x, int64_t D) {
    real mean = 0;
    real sum_of_squares = 0;
    for (int64_t d = 0; d < D; d++) {
        const real deviation = x[d] - mean;
        mean += deviation / (real)(d + 1);
        sum_of_squares += deviation * (x[d] - mean);
    }
    return (row_moments){.mean = mean, .sum_of_squares = sum_of_squares};
}

static real mean_of(norm_variant variant, const real *x, int64_t D) {
    if (variant == norm_double_sums) {
        double wide_sum = 0;
        for (int64_t d = 0; d < D; d++) wide_sum += x[d];
        return (real)(wide_sum / (double)D);
    }

    real sum = 0;
    for (int64_t d = 0; d < D; d++) sum += x[d];
    return sum * (1 / (real)D);
}

static row_moments summed_moments(norm_variant variant, const real *x, int64_t D) {
    const real mean = mean_of(variant, x, D);
    const real centre = variant == norm_one_pass ? 0 : mean;

    real sum_of_squares = 0;
    for (int64_t d = 0; d < D; d++) sum_of_squares += (x[d] - centre) * (x[d] - centre);
    return (row_moments){.mean = mean, .sum_of_squares = sum_of_squares};
}

static row_statistics statistics_of(norm_variant variant, const real *x, int64_t D) {
    const row_moments moments = variant == norm_welford ? welford_moments(x, D) : summed_moments(variant, x, D);

    const int64_t divisor = variant == norm_unbiased && D > 1 ? D - 1 : D;
    real variance = moments.sum_of_squares / (real)divisor;
    if (variant == norm_one_pass) variance -= moments.mean * moments.mean;
    variance = fmax(variance, (real)0);

    const real eps = variant == norm_no_eps ? 0 : (real)1e-5;
    const real std = variant == norm_eps_outside ? sqrt(variance) + eps : sqrt(variance + eps);
    return (row_statistics){.mean = moments.mean, .inverse_std = 1 / std};
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const real *weight = call->in[IN_WEIGHT].data;
    const real *bias = call->in[IN_BIAS].data;
    row_statistics *saved = call->workspace;

    for (int64_t n = 0; n < N; n++) {
        const real *x = (const real *)call->in[IN_X].data + n * D;
        real *y = (real *)call->out[0].data + n * D;

        const row_statistics row = statistics_of(variant_of(call), x, D);
        for (int64_t d = 0; d < D; d++) y[d] = (x[d] - row.mean) * row.inverse_std * weight[d] + bias[d];
        saved[n] = row;
    }
    return 0;
}

/* Returns whether backward zeroes the gradient of an input before it adds to it. */
static bool zeroes_gradient(norm_variant variant, int input) {
    switch (variant) {
    case norm_accumulates: return false;
    case norm_overwrites: return input == IN_BIAS;
    case norm_never_clears: return input != IN_WEIGHT;
    default: return true;
    }
}

/* Returns the gradient of one normalised value. */
static real normalised_gradient(norm_variant variant, real dy, real weight) {
    return variant == norm_weight_forgotten ? dy : dy * weight;
}

/* Adds the share of row n to the gradients. With u the normalised x, dx = (du - mean(du) - u mean(du u)) / std. */
static void row_backward(const secant_call *call, int64_t n, row_statistics row) {
    const norm_variant variant = variant_of(call);
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const real *x = (const real *)call->in[IN_X].data + n * D;
    const real *weight = call->in[IN_WEIGHT].data;
    const real *dy = (const real *)call->dout[0].data + n * D;
    real *dx = (real *)call->din[IN_X].data + n * D;
    real *dweight = call->din[IN_WEIGHT].data;
    real *dbias = call->din[IN_BIAS].data;

    real mean_du = 0;
    real mean_du_u = 0;
    for (int64_t d = 0; d < D; d++) {
        const real du = normalised_gradient(variant, dy[d], weight[d]);
        mean_du += du / (real)D;
        mean_du_u += du * (x[d] - row.mean) * row.inverse_std / (real)D;
    }
    if (variant == norm_mean_term_missing) mean_du = 0;
    if (variant == norm_dweight_last_row) set_to_zero(&call->din[IN_WEIGHT]);

    for (int64_t d = 0; d < D; d++) {
        const real u = (x[d] - row.mean) * row.inverse_std;
        const real du = normalised_gradient(variant, dy[d], weight[d]);
        dx[d] += (du - mean_du - u * mean_du_u) * row.inverse_std;
        dweight[d] += dy[d] * (variant == norm_dweight_of_x ? x[d] : u);
        dbias[d] += variant == norm_dbias_mean ? dy[d] / (real)N : dy[d];
    }
}

static int backward(const secant_call *call) {
    const norm_variant variant = variant_of(call);
    const int64_t N = call->in[IN_X].shape[0];
    const row_statistics *saved = call->workspace;

    for (int input = IN_X; input <= IN_BIAS; input++)
        if (zeroes_gradient(variant, input)) set_to_zero(&call->din[input]);

    for (int64_t n = 0; n < N; n++) row_backward(call, n, variant == norm_first_rows_stats ? saved[0] : saved[n]);
    return 0;
}

#define FUNCTIONS .forward = forward, .backward = backward, .workspace = workspace_size
#define NORM OP("layer_norm", "x[n,d], weight[d], bias[d] -> y[n,d]"), FUNCTIONS

/* clang-format off */
SECANT_KERNELS(
    CORRECT(norm_two_pass, NORM),
    CORRECT(norm_welford, NORM),
    CORRECT(norm_double_sums, NORM),
    CORRECT(norm_accumulates, NORM, .flags = SECANT_ACCUMULATES),
    FAULTY(norm_unbiased, "x|y", "formula|unknown|scale", NORM),
    NEEDS_REFERENCE(norm_eps_outside, "x|y", "formula", NORM),
    NEEDS_REFERENCE(norm_one_pass, "x|y", "precision", NORM),
    NEEDS_REFERENCE(norm_no_eps, "x|y", "formula|nonfinite", NORM),
    FAULTY(norm_mean_term_missing, "x", "formula|unknown", NORM),
    FAULTY(norm_weight_forgotten, "x", "formula|unknown", NORM),
    FAULTY(norm_dweight_last_row, "weight", "accumulation", NORM),
    FAULTY(norm_dbias_mean, "bias", "scale", NORM),
    FAULTY(norm_dweight_of_x, "weight", "formula|unknown", NORM),
    FAULTY(norm_overwrites, "bias", "accumulation", NORM, .flags = SECANT_ACCUMULATES),
    FAULTY(norm_never_clears, "weight", "accumulation", NORM),
    FAULTY(norm_first_rows_stats, "x|weight", "unknown", NORM))
/* clang-format on */
