/* y = weight (x - mean) / sqrt(variance + eps) + bias, with the statistics of a line of x: a row for layer norm, and a
 * column for batch norm. RMS norm takes a row, with a mean of 0 and no bias. The variance divides by the count. */
#include "ops/real.h"

/* The elements first + k * step, for k below count. */
typedef struct {
    int64_t first, step, count;
    real mean, scale; /* scale = 1 / sqrt(variance + eps) */
} line;

static line line_at(const secant_call *c, bool is_column, int64_t index) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const real *x = c->in[0].data;
    line l = {is_column ? index : index * D, is_column ? D : 1, is_column ? N : D, 0, 0};
    real squares = 0;
    for (int64_t k = 0; c->inputs > 2 && k < l.count; k++) l.mean += x[l.first + k * l.step];
    l.mean = about(l.mean / (real)l.count);
    for (int64_t k = 0; k < l.count; k++)
        squares += (x[l.first + k * l.step] - l.mean) * (x[l.first + k * l.step] - l.mean);
    l.scale = about(1 / sqrt(squares / (real)l.count + (real)secant_attr(c, "eps")));
    return l;
}

static int forward(const secant_call *c, bool by_column) {
    const real *x = c->in[0].data, *weight = c->in[1].data, *bias = c->inputs > 2 ? (const real *)c->in[2].data : NULL;
    real *y = c->out[0].data;
    for (int64_t index = 0; index < c->in[0].shape[by_column]; index++) {
        const line l = line_at(c, by_column, index);
        for (int64_t k = 0, i = l.first; k < l.count; k++, i += l.step) {
            const int64_t d = by_column ? index : k;
            y[i] = weight[d] * about((x[i] - l.mean) * l.scale) + (bias ? bias[d] : 0);
        }
    }
    return 0;
}

/* With u = (x - mean) scale and g = weight dy:  dx = scale (g - mean(g) - u mean(g u)) */
static int backward(const secant_call *c, bool by_column) {
    const real *x = c->in[0].data, *weight = c->in[1].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data, *dweight = c->din[1].data, *dbias = c->inputs > 2 ? (real *)c->din[2].data : NULL;
    for (int k = 1; k < c->inputs; k++) clear(&c->din[k]);
    for (int64_t index = 0; index < c->in[0].shape[by_column]; index++) {
        const line l = line_at(c, by_column, index);
        real sum_g = 0, sum_gu = 0;
        for (int64_t k = 0, i = l.first; k < l.count; k++, i += l.step) {
            const int64_t d = by_column ? index : k;
            const real u = about((x[i] - l.mean) * l.scale);
            sum_g += dbias ? weight[d] * dy[i] : 0;
            sum_gu += weight[d] * dy[i] * u;
            dweight[d] += dy[i] * u;
            if (dbias) dbias[d] += dy[i];
        }
        for (int64_t k = 0, i = l.first; k < l.count; k++, i += l.step) {
            const real g = about(weight[by_column ? index : k] * dy[i]), u = (x[i] - l.mean) * l.scale;
            dx[i] = l.scale * (g - (sum_g + u * sum_gu) / (real)l.count);
        }
    }
    return 0;
}

static int row_forward(const secant_call *c) { return forward(c, false); }

static int row_backward(const secant_call *c) { return backward(c, false); }

static int column_forward(const secant_call *c) { return forward(c, true); }

static int column_backward(const secant_call *c) { return backward(c, true); }

OP(layer_norm, "x[n,d], weight[d], bias[d] -> y[n,d]; eps=1e-5|0.01", .forward = row_forward, .backward = row_backward);
OP(rms_norm, "x[n,d], weight[d] -> y[n,d]; eps=1e-5|0.01", .forward = row_forward, .backward = row_backward);
OP(batch_norm, "x[n,d], weight[d], bias[d] -> y[n,d]; eps=1e-5|0.01", .forward = column_forward,
   .backward = column_backward, TRAITS(.mixes_rows = true));
