/* One LSTM layer. With z = weight_ih x + weight_hh h + bias, cut into four blocks:
 *
 *     i = sigmoid(z0)   f = sigmoid(z1)   g = tanh(z2)   o = sigmoid(z3)
 *     c' = f c + i g    h' = o tanh(c')
 *
 * A sequence runs over its own length, from its last step if `reverse` is set. Past that length y is 0. */
#include "ops/real.h"

/* What one step keeps for backward, each [H]. */
enum { GATE_I, GATE_F, GATE_G, GATE_O, H_BEFORE, C_BEFORE, TANH_C, KEPT };

typedef struct {
    int64_t T, B, I, H;
    const real *x;         /* [T,B,I] */
    const real *weight_ih; /* [4H,I] */
    const real *weight_hh; /* [4H,H] */
    const real *bias;      /* [4H] */
    real *kept;            /* [T,B,KEPT,H] */
    real *z;               /* [4H] */
} layer;

static size_t workspace(const secant_call *c) {
    return (size_t)((secant_count(&c->out[0]) * KEPT) + secant_count(&c->in[5])) * sizeof(real);
}

static layer layer_of(const secant_call *c) {
    const int64_t *shape = c->in[0].shape, H = c->in[1].shape[1];
    real *z = c->workspace;
    return (layer){shape[0],      shape[1],      shape[2],      H,         c->in[0].data,
                   c->in[3].data, c->in[4].data, c->in[5].data, z + 4 * H, z};
}

static int64_t length_of(const secant_call *c, int64_t b) {
    return c->inputs > 6 ? ((const int32_t *)c->in[6].data)[b] : c->in[0].shape[0];
}

/* Advances h and c [H] through the step at `row` = t B + b. */
static void step_forward(const layer *l, int64_t row, real *h, real *c) {
    const int64_t I = l->I, H = l->H;
    real *z = l->z, *kept = &l->kept[row * KEPT * H];
    copy(&kept[H_BEFORE * H], h, H);
    copy(&kept[C_BEFORE * H], c, H);
    for (int64_t r = 0; r < 4 * H; r++)
        z[r] = dot(&l->weight_ih[r * I], &l->x[row * I], I) + dot(&l->weight_hh[r * H], h, H) + l->bias[r];
    for (int64_t j = 0; j < H; j++) {
        real i = kept[GATE_I * H + j] = sigmoid(z[j]);
        real f = kept[GATE_F * H + j] = sigmoid(z[H + j]);
        real g = kept[GATE_G * H + j] = about_one(tanh(z[2 * H + j]));
        real o = kept[GATE_O * H + j] = sigmoid(z[3 * H + j]);
        c[j] = f * c[j] + i * g;
        kept[TANH_C * H + j] = about_one(tanh(c[j]));
        h[j] = o * kept[TANH_C * H + j];
    }
}

static int forward(const secant_call *c) {
    const layer l = layer_of(c);
    const bool reverse = secant_attr(c, "reverse") != 0;
    real *y = c->out[0].data, *hn = c->out[1].data, *cn = c->out[2].data;
    clear(&c->out[0]);
    copy(hn, c->in[1].data, l.B * l.H);
    copy(cn, c->in[2].data, l.B * l.H);
    for (int64_t b = 0; b < l.B; b++)
        for (int64_t s = 0, length = length_of(c, b); s < length; s++) {
            int64_t row = (reverse ? length - 1 - s : s) * l.B + b;
            step_forward(&l, row, &hn[b * l.H], &cn[b * l.H]);
            copy(&y[row * l.H], &hn[b * l.H], l.H);
        }
    return 0;
}

/* Takes dh and dc [H] from after the step at `row` to before it, and adds the step's share to the other gradients. */
static void step_backward(const secant_call *c, const layer *l, int64_t row, real *dh, real *dc) {
    const int64_t I = l->I, H = l->H;
    const real *kept = &l->kept[row * KEPT * H], *dy = c->dout[0].data;
    real *dz = l->z, *dx = c->din[0].data, *dweight_ih = c->din[3].data, *dweight_hh = c->din[4].data;
    real *dbias = c->din[5].data;
    for (int64_t j = 0; j < H; j++) {
        real i = kept[GATE_I * H + j], f = kept[GATE_F * H + j], g = kept[GATE_G * H + j], o = kept[GATE_O * H + j];
        real tanh_c = kept[TANH_C * H + j], dh_after = dh[j] + dy[row * H + j];
        real dc_after = dc[j] + dh_after * o * (1 - tanh_c * tanh_c);
        dz[j] = dc_after * g * i * (1 - i);
        dz[H + j] = dc_after * kept[C_BEFORE * H + j] * f * (1 - f);
        dz[2 * H + j] = dc_after * i * (1 - g * g);
        dz[3 * H + j] = dh_after * tanh_c * o * (1 - o);
        dc[j] = dc_after * f;
        dh[j] = 0;
    }
    for (int64_t r = 0; r < 4 * H; r++) {
        add_scaled(&dx[row * I], dz[r], &l->weight_ih[r * I], I);
        add_scaled(dh, dz[r], &l->weight_hh[r * H], H);
        add_scaled(&dweight_ih[r * I], dz[r], &l->x[row * I], I);
        add_scaled(&dweight_hh[r * H], dz[r], &kept[H_BEFORE * H], H);
        dbias[r] += dz[r];
    }
}

static int backward(const secant_call *c) {
    const layer l = layer_of(c);
    const bool reverse = secant_attr(c, "reverse") != 0;
    real *dh0 = c->din[1].data, *dc0 = c->din[2].data;
    for (int k = 0; k < 6; k++) clear(&c->din[k]);
    copy(dh0, c->dout[1].data, l.B * l.H);
    copy(dc0, c->dout[2].data, l.B * l.H);
    for (int64_t b = 0; b < l.B; b++)
        for (int64_t length = length_of(c, b), s = length - 1; s >= 0; s--)
            step_backward(c, &l, (reverse ? length - 1 - s : s) * l.B + b, &dh0[b * l.H], &dc0[b * l.H]);
    return 0;
}

#define INPUTS "x[t,b,i], h0[b,h], c0[b,h], weight_ih[4*h,i], weight_hh[4*h,h], bias[4*h]"
#define OUTPUTS " -> y[t,b,h], hn[b,h], cn[b,h]; reverse=0|1"

OP(lstm, INPUTS OUTPUTS, .forward = forward, .backward = backward, .workspace = workspace, TRAITS(.is_recurrent = true));
OP(lstm_lengths, INPUTS ", lengths[b]<=t" OUTPUTS, .forward = forward, .backward = backward, .workspace = workspace, TRAITS(.is_recurrent = true));
