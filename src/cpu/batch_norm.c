/* The tuned batch norm, a vector of columns at a time. The workspace keeps each one's mean and scale. */
#include "cpu/vector.h"

#include <math.h>

typedef struct {
    vec mean, scale;
} columns;

static size_t workspace(const secant_call *c) {
    return (size_t)round_up(c->in[0].shape[1], LANES) / LANES * sizeof(columns);
}

static int forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    const double eps = secant_attr(c, "eps");
    for (int64_t d = 0; d < D; d += LANES) {
        const real *x = (const real *)c->in[0].data + d;
        const vec weight = load((const real *)c->in[1].data + d, D - d),
                  bias = load((const real *)c->in[2].data + d, D - d);
        columns s = {0};
        for (int64_t n = 0; n < N; n++) s.mean += load(x + n * D, D - d);
        s.mean /= (real)N;
        for (int64_t n = 0; n < N; n++)
            s.scale += (load(x + n * D, D - d) - s.mean) * (load(x + n * D, D - d) - s.mean);
        for (int l = 0; l < LANES; l++) s.scale[l] = (real)(1 / sqrt(s.scale[l] / (double)N + eps));
        for (int64_t n = 0; n < N; n++)
            store((real *)c->out[0].data + n * D + d, (load(x + n * D, D - d) - s.mean) * s.scale * weight + bias,
                  D - d);
        ((columns *)c->workspace)[d / LANES] = s;
    }
    return 0;
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], D = c->in[0].shape[1];
    for (int64_t d = 0; d < D; d += LANES) {
        const real *x = (const real *)c->in[0].data + d, *dy = (const real *)c->dout[0].data + d;
        const columns s = ((const columns *)c->workspace)[d / LANES];
        const vec gain = s.scale * load((const real *)c->in[1].data + d, D - d);
        vec dweight = {0}, dbias = {0};
        for (int64_t n = 0; n < N; n++)
            dbias += load(dy + n * D, D - d),
                dweight += load(dy + n * D, D - d) * ((load(x + n * D, D - d) - s.mean) * s.scale);
        for (int64_t n = 0; n < N; n++)
            store((real *)c->din[0].data + n * D + d,
                  gain * (load(dy + n * D, D - d) -
                          (dbias + (load(x + n * D, D - d) - s.mean) * s.scale * dweight) / (real)N),
                  D - d);
        store((real *)c->din[1].data + d, dweight, D - d);
        store((real *)c->din[2].data + d, dbias, D - d);
    }
    return 0;
}

KERNEL(batch_norm, .forward = forward, .backward = backward, .workspace = workspace);
