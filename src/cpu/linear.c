/* The tuned linear layer. */
#include "cpu/product.h"

static int forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], I = c->in[0].shape[1], O = c->in[1].shape[0];
    real *y = c->out[0].data;
    for (int64_t n = 0; n < N; n++) memcpy(y + n * O, c->in[2].data, (size_t)O * sizeof(real));
    return TUNED(multiply)(c->stream,
                           (product){N, O, I, {c->in[0].data, I, false}, {c->in[1].data, I, true}, y, O, true});
}

static int backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], I = c->in[0].shape[1], O = c->in[1].shape[0];
    const matrix x = {c->in[0].data, I, false}, weight = {c->in[1].data, I, false};
    const matrix dy = {c->dout[0].data, O, false}, dy_t = {c->dout[0].data, O, true};
    TUNED(sum_rows)(c->stream, dy, N, O, c->din[2].data);
    SEC_TRY(TUNED(multiply)(c->stream, (product){N, I, O, dy, weight, c->din[0].data, I, false}));
    return TUNED(multiply)(c->stream, (product){O, I, N, dy_t, x, c->din[1].data, I, false});
}

KERNEL(linear, .forward = forward, .backward = backward);
