/* The tuned batch norm, a vector of columns at a time. With the mean and variance of each column of x [N,D]:
 *
 *     normalized = (x - mean) / sqrt(variance + eps)
 *     y [N,D]    = normalized weight [D] + bias [D] */
#include "cpu/vector.h"

#include <math.h>

enum { IN_X, IN_WEIGHT, IN_BIAS };

/* The statistics of SIMD_LANES columns. The workspace keeps them for backward. */
typedef struct {
    vec mean;
    vec inverse_std; /* 1 / sqrt(variance + eps) */
} column_statistics;

static size_t workspace(const secant_call *call) {
    const int64_t D = call->in[IN_X].shape[1];
    return (size_t)divide_rounding_up(D, SIMD_LANES) * sizeof(column_statistics);
}

/* Returns the statistics of the vector of columns that starts at x, in a matrix [N,D]. */
ALWAYS_INLINE column_statistics measure_columns(const real *x, int64_t N, int64_t D, int64_t remaining, double eps) {
    vec sum = {0};
    for (int64_t n = 0; n < N; n++) sum += vec_load(x + n * D, remaining);
    column_statistics statistics = {.mean = sum / (real)N};

    vec squares = {0};
    for (int64_t n = 0; n < N; n++) {
        const vec deviation = vec_load(x + n * D, remaining) - statistics.mean;
        squares += deviation * deviation;
    }

    for (int lane = 0; lane < SIMD_LANES; lane++)
        statistics.inverse_std[lane] = (real)(1 / sqrt(squares[lane] / (double)N + eps));
    return statistics;
}

ALWAYS_INLINE vec normalize(vec x, const column_statistics *statistics) {
    return (x - statistics->mean) * statistics->inverse_std;
}

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const double eps = secant_attr(call, "eps");
    const real *x = call->in[IN_X].data;
    const real *weights = call->in[IN_WEIGHT].data;
    const real *biases = call->in[IN_BIAS].data;
    real *y = call->out[0].data;
    column_statistics *saved = call->workspace;

    for (int64_t d = 0; d < D; d += SIMD_LANES) {
        const int64_t remaining = D - d;
        const vec weight = vec_load(weights + d, remaining);
        const vec bias = vec_load(biases + d, remaining);
        const column_statistics statistics = measure_columns(x + d, N, D, remaining, eps);
        saved[d / SIMD_LANES] = statistics;

        for (int64_t n = 0; n < N; n++) {
            const vec normalized = normalize(vec_load(x + n * D + d, remaining), &statistics);
            vec_store(y + n * D + d, normalized * weight + bias, remaining);
        }
    }
    return 0;
}

/* dbias   = sum_n dy
 * dweight = sum_n dy normalized
 * dx      = weight inverse_std (dy - (dbias + normalized dweight) / N) */
static int backward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const real *x = call->in[IN_X].data;
    const real *weights = call->in[IN_WEIGHT].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[IN_X].data;
    real *dweights = call->din[IN_WEIGHT].data;
    real *dbiases = call->din[IN_BIAS].data;
    const column_statistics *saved = call->workspace;

    for (int64_t d = 0; d < D; d += SIMD_LANES) {
        const int64_t remaining = D - d;
        const column_statistics statistics = saved[d / SIMD_LANES];
        const vec gain = statistics.inverse_std * vec_load(weights + d, remaining);

        vec dweight = {0};
        vec dbias = {0};
        for (int64_t n = 0; n < N; n++) {
            const vec upstream = vec_load(dy + n * D + d, remaining);
            dbias += upstream;
            dweight += upstream * normalize(vec_load(x + n * D + d, remaining), &statistics);
        }

        for (int64_t n = 0; n < N; n++) {
            const vec upstream = vec_load(dy + n * D + d, remaining);
            const vec normalized = normalize(vec_load(x + n * D + d, remaining), &statistics);
            vec_store(dx + n * D + d, gain * (upstream - (dbias + normalized * dweight) / (real)N), remaining);
        }

        vec_store(dweights + d, dweight, remaining);
        vec_store(dbiases + d, dbias, remaining);
    }
    return 0;
}

DEFINE_KERNEL(batch_norm, .forward = forward, .backward = backward, .workspace = workspace);
