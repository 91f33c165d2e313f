/* One GRU layer, as in PyTorch and cuDNN. With a = weight_ih x + bias_ih and b = weight_hh h + bias_hh, each cut into
 * three blocks:
 *
 *     r = sigmoid(a0 + b0)   z = sigmoid(a1 + b1)   n = tanh(a2 + r b2)   h' = (1 - z) n + z h
 */
#include "ops/real.h"

/* What one step keeps for backward, each [H]. */
enum { GATE_R, GATE_Z, GATE_N, B2, H_BEFORE, KEPT };

/* a and b, each [3H], then what is kept, [T,B,KEPT,H]. */
static size_t workspace(const secant_call *c) {
    return (size_t)(2 * secant_count(&c->in[4]) + secant_count(&c->out[0]) * KEPT) * sizeof(real);
}

/* Advances h [H] through the step at `row` = t B + b. */
static void step_forward(const secant_call *c, int64_t row, real *h) {
    const int64_t I = c->in[0].shape[2], H = c->in[1].shape[1];
    const real *x = c->in[0].data, *weight_ih = c->in[2].data, *weight_hh = c->in[3].data;
    const real *bias_ih = c->in[4].data, *bias_hh = c->in[5].data;
    real *y = c->out[0].data, *a = c->workspace, *b = a + 3 * H, *kept = b + 3 * H + row * KEPT * H;
    for (int64_t k = 0; k < 3 * H; k++) {
        a[k] = dot(&weight_ih[k * I], &x[row * I], I) + bias_ih[k];
        b[k] = dot(&weight_hh[k * H], h, H) + bias_hh[k];
    }
    for (int64_t j = 0; j < H; j++) {
        const real r = kept[GATE_R * H + j] = sigmoid(a[j] + b[j]);
        const real z = kept[GATE_Z * H + j] = sigmoid(a[H + j] + b[H + j]);
        const real n = kept[GATE_N * H + j] = about_one(tanh(a[2 * H + j] + r * b[2 * H + j]));
        kept[B2 * H + j] = b[2 * H + j];
        kept[H_BEFORE * H + j] = h[j];
        y[row * H + j] = h[j] = (1 - z) * n + z * h[j];
    }
}

static int forward(const secant_call *c) {
    const int64_t T = c->in[0].shape[0], B = c->in[0].shape[1], H = c->in[1].shape[1];
    const bool reverse = secant_attr(c, "reverse") != 0;
    real *hn = c->out[1].data;
    copy(hn, c->in[1].data, B * H);
    for (int64_t b = 0; b < B; b++)
        for (int64_t s = 0; s < T; s++) step_forward(c, (reverse ? T - 1 - s : s) * B + b, &hn[b * H]);
    return 0;
}

/* Takes dh [H] from after the step at `row` to before it, and adds the step's share to the other gradients. */
static void step_backward(const secant_call *c, int64_t row, real *dh) {
    const int64_t I = c->in[0].shape[2], H = c->in[1].shape[1];
    const real *x = c->in[0].data, *weight_ih = c->in[2].data, *weight_hh = c->in[3].data, *dy = c->dout[0].data;
    real *dx = c->din[0].data, *dweight_ih = c->din[2].data, *dweight_hh = c->din[3].data;
    real *dbias_ih = c->din[4].data, *dbias_hh = c->din[5].data;
    real *da = c->workspace, *db = da + 3 * H, *kept = db + 3 * H + row * KEPT * H;
    for (int64_t j = 0; j < H; j++) {
        const real r = kept[GATE_R * H + j], z = kept[GATE_Z * H + j], n = kept[GATE_N * H + j];
        const real dh_after = dh[j] + dy[row * H + j];
        da[2 * H + j] = dh_after * (1 - z) * (1 - n * n);
        db[2 * H + j] = da[2 * H + j] * r;
        da[H + j] = db[H + j] = dh_after * (kept[H_BEFORE * H + j] - n) * z * (1 - z);
        da[j] = db[j] = da[2 * H + j] * kept[B2 * H + j] * r * (1 - r);
        dh[j] = dh_after * z;
    }
    for (int64_t k = 0; k < 3 * H; k++) {
        add_scaled(&dx[row * I], da[k], &weight_ih[k * I], I);
        add_scaled(dh, db[k], &weight_hh[k * H], H);
        add_scaled(&dweight_ih[k * I], da[k], &x[row * I], I);
        add_scaled(&dweight_hh[k * H], db[k], &kept[H_BEFORE * H], H);
        dbias_ih[k] += da[k];
        dbias_hh[k] += db[k];
    }
}

static int backward(const secant_call *c) {
    const int64_t T = c->in[0].shape[0], B = c->in[0].shape[1], H = c->in[1].shape[1];
    const bool reverse = secant_attr(c, "reverse") != 0;
    real *dh0 = c->din[1].data;
    for (int k = 0; k < 6; k++) clear(&c->din[k]);
    copy(dh0, c->dout[1].data, B * H);
    for (int64_t b = 0; b < B; b++)
        for (int64_t s = T - 1; s >= 0; s--) step_backward(c, (reverse ? T - 1 - s : s) * B + b, &dh0[b * H]);
    return 0;
}

OP(gru,
   "x[t,b,i], h0[b,h], weight_ih[3*h,i], weight_hh[3*h,h], bias_ih[3*h], bias_hh[3*h] -> y[t,b,h], hn[b,h]; "
   "reverse=0|1",
   .forward = forward, .backward = backward, .workspace = workspace, TRAITS(.is_recurrent = true));
