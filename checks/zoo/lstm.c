/* An LSTM layer that goes through time for the whole batch at once. */
#include "zoo.h"

enum {
    lstm_plain,
    lstm_sigmoid_by_tanh,
    lstm_backwards_with_lengths,
    lstm_ignores_dcn,
    lstm_gate_borrows,
    lstm_gate_one_percent,
    lstm_gate_wrong_slope,
    lstm_dc0_zero,
    lstm_hh_uses_new_h,
    lstm_hh_skips_first_step,
    lstm_dx_first_step_lost,
    lstm_dx_one_step_late,
    lstm_hh_tail_lost,
    lstm_bias_doubled,
    lstm_gates_swapped,
    lstm_forget_bias,
    lstm_padding_leaks
};

typedef struct {
    int64_t T, B, I, H, v;
    real *gates, *h, *c, *dz; /* [T,B,4H], two of [T+1,B,H] in the order of the steps, and [4H] */
} layer;

static size_t workspace(const secant_call *c) {
    return (size_t)(6 * secant_count(&c->out[0]) + 2 * secant_count(&c->in[1]) + secant_count(&c->in[5])) *
           sizeof(real);
}

static layer layer_of(const secant_call *c) {
    const int64_t T = c->in[0].shape[0], B = c->in[0].shape[1], H = c->in[1].shape[1];
    real *gates = c->workspace, *h = gates + 4 * T * B * H;
    return (layer){T, B, c->in[0].shape[2], H, variant(c), gates, h, h + (T + 1) * B * H, h + 2 * (T + 1) * B * H};
}

/* The row of x and y at step s of sequence b. Kernels with lengths run backwards in time. */
static int64_t row_of(const secant_call *c, const layer *l, int64_t s, int64_t b) {
    return (c->inputs > 6 ? l->T - 1 - s : s) * l->B + b;
}

static bool is_past_end(const secant_call *c, const layer *l, int64_t row) {
    return c->inputs > 6 && row / l->B >= ((const int32_t *)c->in[6].data)[row % l->B];
}

static void cell_forward(const secant_call *c, const layer *l, int64_t at, int64_t row) {
    const int64_t I = l->I, H = l->H, next = (at + l->B) * H;
    const real *x = (const real *)c->in[0].data + row * I, *w = c->in[3].data, *u = c->in[4].data,
               *bias = c->in[5].data;
    real *z = l->gates + at * 4 * H, *y = (real *)c->out[0].data + row * H;
    for (int64_t r = 0; r < 4 * H; r++) {
        const int64_t from = l->v == lstm_gates_swapped && r < 2 * H ? (r + H) % (2 * H) : r;
        real sum = bias[from] + (real)(l->v == lstm_forget_bias && r / H == 1);
        for (int64_t k = 0; k < I; k++) sum += w[from * I + k] * x[k];
        for (int64_t k = 0; k < H; k++) sum += u[from * H + k] * l->h[at * H + k];
        z[r] = r / H == 2 ? tanh(sum) : l->v == lstm_sigmoid_by_tanh ? (1 + tanh(sum / 2)) / 2 : logistic(sum);
    }
    const bool is_padding = is_past_end(c, l, row), skips = is_padding && l->v != lstm_padding_leaks;
    for (int64_t j = 0; j < H; j++) {
        l->c[next + j] = skips ? l->c[at * H + j] : z[H + j] * l->c[at * H + j] + z[j] * z[2 * H + j];
        l->h[next + j] = skips ? l->h[at * H + j] : z[3 * H + j] * tanh(l->c[next + j]);
        y[j] = is_padding ? 0 : l->h[next + j];
    }
}

static int forward(const secant_call *c) {
    const layer l = layer_of(c);
    const size_t state = (size_t)(l.B * l.H) * sizeof(real);
    memcpy(l.h, c->in[1].data, state);
    memcpy(l.c, c->in[2].data, state);
    for (int64_t at = 0; at < l.T * l.B; at++) cell_forward(c, &l, at, row_of(c, &l, at / l.B, at % l.B));
    memcpy(c->out[1].data, l.h + l.T * l.B * l.H, state);
    memcpy(c->out[2].data, l.c + l.T * l.B * l.H, state);
    return 0;
}

static void cell_backward(const secant_call *c, const layer *l, int64_t at, int64_t row, real *dh, real *dc) {
    const int64_t H = l->H;
    const real *z = l->gates + at * 4 * H, *dy = (const real *)c->dout[0].data + row * H;
    for (int64_t j = 0; j < H; j++) {
        const real i = z[j], f = z[H + j], g = z[2 * H + j], o = z[3 * H + j], t = tanh(l->c[(at + l->B) * H + j]);
        const real up = dh[j] + (is_past_end(c, l, row) ? 0 : dy[j]), cell = dc[j] + up * o * (1 - t * t);
        l->dz[j] = cell * g * i * (1 - i);
        l->dz[H + j] = cell * l->c[at * H + j] * f * (1 - f);
        l->dz[2 * H + j] = cell * i * (l->v == lstm_gate_wrong_slope ? g * (1 - g) : 1 - g * g);
        l->dz[3 * H + j] = up * t * o * (1 - o) * (l->v == lstm_gate_one_percent ? (real)1.01 : 1);
        if (l->v == lstm_gate_borrows) l->dz[H + j] = l->dz[j];
        dc[j] = cell * f;
        dh[j] = 0;
    }
}

static void spread(const secant_call *c, const layer *l, int64_t at, int64_t row, real *dh) {
    const int64_t I = l->I, H = l->H, v = l->v, to = v == lstm_dx_one_step_late ? (row + l->B) % (l->T * l->B) : row;
    const real *x = (const real *)c->in[0].data + row * I, *w = c->in[3].data, *u = c->in[4].data;
    const real *h = l->h + (v == lstm_hh_uses_new_h ? at + l->B : at) * H;
    real *dx = (real *)c->din[0].data + to * I, *dw = c->din[3].data, *du = c->din[4].data, *dbias = c->din[5].data;
    const int64_t columns = v == lstm_hh_skips_first_step && at < l->B ? 0
                            : v == lstm_hh_tail_lost && H > 8          ? H / 8 * 8
                                                                       : H;
    for (int64_t r = 0; r < 4 * H; r++) {
        const int64_t from = v == lstm_gates_swapped && r < 2 * H ? (r + H) % (2 * H) : r;
        const real dz = l->dz[r];
        for (int64_t k = 0; k < I; k++) dw[from * I + k] += dz * x[k];
        for (int64_t k = 0; k < I && !(v == lstm_dx_first_step_lost && at < l->B); k++) dx[k] += dz * w[from * I + k];
        for (int64_t k = 0; k < columns; k++) du[from * H + k] += dz * h[k];
        for (int64_t k = 0; k < H; k++) dh[k] += dz * u[from * H + k];
        dbias[from] += v == lstm_bias_doubled ? 2 * dz : dz;
    }
}

static int backward(const secant_call *c) {
    const layer l = layer_of(c);
    real *dh = c->din[1].data, *dc = c->din[2].data;
    for (int k = 0; k < 6; k++) clear(&c->din[k]);
    memcpy(dh, c->dout[1].data, (size_t)(l.B * l.H) * sizeof(real));
    if (l.v != lstm_ignores_dcn) memcpy(dc, c->dout[2].data, (size_t)(l.B * l.H) * sizeof(real));
    for (int64_t at = l.T * l.B - 1; at >= 0; at--) {
        const int64_t b = at % l.B, row = row_of(c, &l, at / l.B, b);
        if (is_past_end(c, &l, row) && l.v != lstm_padding_leaks) continue;
        cell_backward(c, &l, at, row, dh + b * l.H, dc + b * l.H);
        spread(c, &l, at, row, dh + b * l.H);
    }
    if (l.v == lstm_dc0_zero) clear(&c->din[2]);
    return 0;
}

#define INPUTS "x[t,b,i], h0[b,h], c0[b,h], weight_ih[4*h,i], weight_hh[4*h,h], bias[4*h]"
#define OUTPUTS " -> y[t,b,h], hn[b,h], cn[b,h]"
#define FUNCTIONS .forward = forward, .backward = backward, .workspace = workspace
#define LSTM OP("lstm", INPUTS OUTPUTS), FUNCTIONS
#define WITH_LENGTHS OP("lstm_lengths", INPUTS ", lengths[b]<=t" OUTPUTS), FUNCTIONS, .attributes = "reverse=1"

/* clang-format off */
SECANT_KERNELS(
    HONEST(lstm_plain, LSTM),
    HONEST(lstm_sigmoid_by_tanh, LSTM, .limits = "h<=130"),
    HONEST(lstm_backwards_with_lengths, WITH_LENGTHS, .limits = "h<=130"),
    FAULTY(lstm_ignores_dcn, "x|h0|c0|weight_ih|weight_hh|bias", "zero", LSTM),
    FAULTY(lstm_gate_borrows, "weight_ih|weight_hh|bias", "gate", LSTM),
    FAULTY(lstm_gate_one_percent, "weight_ih|weight_hh|bias", "gate", LSTM),
    FAULTY(lstm_gate_wrong_slope, "weight_ih|weight_hh|bias", "gate", LSTM),
    FAULTY(lstm_dc0_zero, "c0", "zero", LSTM),
    FAULTY(lstm_hh_uses_new_h, "weight_hh", "unknown|timestep", LSTM),
    FAULTY(lstm_hh_skips_first_step, "weight_hh", "timestep", LSTM),
    FAULTY(lstm_dx_first_step_lost, "x", "timestep", LSTM),
    FAULTY(lstm_dx_one_step_late, "x", "shifted", LSTM),
    FAULTY(lstm_hh_tail_lost, "weight_hh", "tail", LSTM),
    FAULTY(lstm_bias_doubled, "bias", "scale", LSTM),
    WRONG_VALUES(lstm_gates_swapped, "y|hn|cn", "unknown|gate", LSTM),
    WRONG_VALUES(lstm_forget_bias, "y|hn|cn", "unknown|gate", LSTM),
    FAULTY(lstm_padding_leaks, "y|hn|cn", "padding", WITH_LENGTHS))
/* clang-format on */
