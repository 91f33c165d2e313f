/* The tuned LSTM layer. The products that span all time steps are one call each. A recurrent step is one product with
 * weights packed for the micro-kernel, whose tiles go straight into the gate arithmetic. If x has few distinct
 * rows, the input's product and the gradient of its weights are taken over those alone. */
#include "cpu/distinct.h"
#include "cpu/tile.h"

typedef struct {
    const secant_call *call;
    int64_t T, B, I, H;
    bool reverse;
    const int32_t *lengths;
    int64_t gate_stride; /* 4H, padded so that rows do not share cache sets */
    quad *panels;
    real *gates;          /* [T,B,gate_stride]: the input products, then the gates, then their gradients */
    real *h, *c;          /* [T+1,B,H]: the state before and after each step */
    real *tanh_c;         /* [T,B,H] */
    int32_t *distinct;    /* how many distinct rows x has, or 0; then the place of each row among them [T,B] */
    real *distinct_x;     /* [distinct,I] */
    real *distinct_gates; /* [distinct,gate_stride]: their input products, then the sums of their rows' gradients */
    size_t bytes;
} layer;

static void *carve(layer *l, int64_t reals) {
    void *part =
        (void *)((uintptr_t)l->call->workspace + l->bytes); /* NOLINT(performance-no-int-to-ptr): NULL while sizing */
    l->bytes += (size_t)round_up(reals * (int64_t)sizeof(real), 64);
    return part;
}

static layer layer_of(const secant_call *c) {
    const int64_t T = c->in[0].shape[0], B = c->in[0].shape[1], H = c->in[1].shape[1];
    layer l = {.call = c, .T = T, .B = B, .I = c->in[0].shape[2], .H = H, .reverse = secant_attr(c, "reverse") != 0};
    l.lengths = c->inputs > 6 ? c->in[6].data : NULL;
    l.gate_stride = round_up(4 * H, 32) + 16;
    l.panels = carve(&l, 4 * H * round_up(H, PANEL_WIDTH));
    l.gates = carve(&l, T * B * l.gate_stride);
    l.h = carve(&l, (T + 1) * B * H);
    l.c = carve(&l, (T + 1) * B * H);
    l.tanh_c = carve(&l, T * B * H);
    l.distinct = carve(&l, 1 + T * B);
    l.distinct_x = carve(&l, distinct_room(T * B) * l.I);
    l.distinct_gates = carve(&l, distinct_room(T * B) * l.gate_stride);
    return l;
}

static size_t workspace(const secant_call *c) { return layer_of(c).bytes; }

/* The time of the s-th step, and where the state before and after time t lies in h and c. */
static int64_t time_of(const layer *l, int64_t s) { return l->reverse ? l->T - 1 - s : s; }
static int64_t before(const layer *l, int64_t t) { return (t + l->reverse) * l->B * l->H; }
static int64_t after(const layer *l, int64_t t) { return (t + !l->reverse) * l->B * l->H; }
static bool is_padding(const layer *l, int64_t t, int64_t b) { return l->lengths && t >= l->lengths[b]; }

/* Threads split the batch, which needs no barrier between steps, while the weights fit each one's cache.
 * Otherwise they split the panels, so that each keeps only its own weights warm. */
typedef struct {
    sec_range rows, panels;
    bool in_step;
} share;

static share share_of(const layer *l, sec_member member, int64_t panels) {
    bool cached = 4 * l->H * l->H * (int64_t)sizeof(real) <= 1 << 19;
    if (panels < member.size || (cached && l->B >= (int64_t)4 * member.size))
        return (share){sec_share_of(member, l->B, 1), {0, panels}, false};
    return (share){{0, l->B}, sec_share_of(member, panels, 1), true};
}

static double cycles(const layer *l) {
    return (double)l->T * (double)l->B * (double)(l->H + 64) * (double)(2 * l->H + LANES) / LANES;
}

/* Panel p serves the LANES units from p LANES on: row k holds their four gates' weights for h[k]. */
static void pack_forward(const layer *l, int64_t p) {
    const int64_t H = l->H;
    const real *weight = l->call->in[4].data;
    for (int gate = 0; gate < 4; gate++)
        TUNED(pack_columns)(l->panels + p * H, gate, weight + (gate * H + p * LANES) * H, H, H, H - p * LANES);
}

/* What a cell will touch is asked for before its product, which hides the wait. */
INLINE void fetch_gates(const layer *l, int64_t t, int64_t b, int64_t j) {
    for (int q = 0; q < 4; q++) __builtin_prefetch(l->gates + (t * l->B + b) * l->gate_stride + q * l->H + j, 1, 2);
    __builtin_prefetch(l->tanh_c + (t * l->B + b) * l->H + j, 1, 2);
}

INLINE void fetch_forward(const layer *l, int64_t t, int64_t b, int64_t j) {
    fetch_gates(l, t, b, j);
    __builtin_prefetch(l->c + after(l, t) + b * l->H + j, 1, 2);
    __builtin_prefetch(l->h + after(l, t) + b * l->H + j, 1, 2);
    __builtin_prefetch((real *)l->call->out[0].data + (t * l->B + b) * l->H + j, 1, 2);
}

INLINE void fetch_backward(const layer *l, int64_t t, int64_t b, int64_t j) {
    fetch_gates(l, t, b, j);
    __builtin_prefetch(l->c + before(l, t) + b * l->H + j, 0, 2);
    __builtin_prefetch((const real *)l->call->dout[0].data + (t * l->B + b) * l->H + j, 0, 2);
}

/* Finishes the units from j on of sequence b at time t, given their recurrent products. */
INLINE void cell_forward(const layer *l, int64_t t, int64_t b, int64_t j, const quad *recurrent) {
    const int64_t H = l->H, n = H - j, unit = b * H + j, from = before(l, t) + unit, to = after(l, t) + unit;
    real *y = (real *)l->call->out[0].data + t * l->B * H + unit;
    vec c = load(l->c + from, n), z[4];
    if (is_padding(l, t, b)) {
        store(l->c + to, c, n);
        store(l->h + to, load(l->h + from, n), n);
        store(y, splat(0), n);
        return;
    }
    const real *bias = (const real *)l->call->in[5].data + j;
    real *gates = l->gates + (t * l->B + b) * l->gate_stride + j;
    const real *input = *l->distinct ? l->distinct_gates + l->distinct[1 + t * l->B + b] * l->gate_stride + j : gates;
    for (int q = 0; q < 4; q++) z[q] = recurrent->v[q] + load(input + q * H, n) + load(bias + q * H, n);
    vec i = vector_sigmoid(z[0]), f = vector_sigmoid(z[1]), g = vector_tanh(z[2]), o = vector_sigmoid(z[3]);
    c = f * c + i * g;
    vec tanh_c = vector_tanh(c), h = o * tanh_c;
    store(gates, i, n);
    store(gates + H, f, n);
    store(gates + 2 * H, g, n);
    store(gates + 3 * H, o, n);
    store(l->tanh_c + t * l->B * H + unit, tanh_c, n);
    store(l->c + to, c, n);
    store(l->h + to, h, n);
    store(y, h, n);
}

static void recur_forward(void *context, sec_member member) {
    const layer l = *(const layer *)context;
    const int64_t H = l.H, panels = (H + LANES - 1) / LANES;
    const share own = share_of(&l, member, panels);
    const sec_range packed = sec_share_of(member, panels, 1);
    quad tile[TILE_ROWS];
    for (int64_t p = packed.begin; p < packed.end; p++) pack_forward(&l, p);
    for (int64_t s = 0; s < l.T; s++) {
        int64_t t = time_of(&l, s);
        if (own.in_step || s == 0) sec_team_barrier(member);
        for (int64_t p = own.panels.begin; p < own.panels.end; p++)
            for (int64_t b = own.rows.begin; b < own.rows.end;) {
                int rows = tile_height(own.rows.end - b);
                for (int r = 0; r < rows; r++) fetch_forward(&l, t, b + r, p * LANES);
                TUNED(multiply_tile)(rows, 4, tile, (sliver){l.h + before(&l, t) + b * H, H, 1}, l.panels + p * H, H);
                for (int r = 0; r < rows; r++, b++) cell_forward(&l, t, b, p * LANES, &tile[r]);
            }
    }
}

static int forward(const secant_call *c) {
    layer l = layer_of(c);
    const size_t state = (size_t)(l.B * l.H) * sizeof(real);
    const int64_t first = before(&l, time_of(&l, 0)), last = after(&l, time_of(&l, l.T - 1));
    /* Padding must not decide the order of sums. */
    *l.distinct = l.lengths ? 0 : TUNED(find_distinct)(c->in[0].data, l.T * l.B, l.I, l.distinct_x, l.distinct + 1);
    product input = {l.T * l.B, 4 * l.H,       l.I,  {c->in[0].data, l.I, false}, {c->in[3].data, l.I, true},
                     l.gates,   l.gate_stride, false};
    if (*l.distinct) input.m = *l.distinct, input.a.data = l.distinct_x, input.c = l.distinct_gates;
    SEC_TRY(TUNED(multiply)(c->stream, input));
    memcpy(l.h + first, c->in[1].data, state);
    memcpy(l.c + first, c->in[2].data, state);
    sec_team_run(c->stream, cycles(&l), recur_forward, &l);
    memcpy(c->out[1].data, l.h + last, state);
    memcpy(c->out[2].data, l.c + last, state);
    return 0;
}

/* Replaces the gates of the units from j on by their gradients, given what the following step sends back to h.
 * The gradients of h0 and c0 hold what is on its way back: dc, and the dh that passes through padding.
 * `t` is -1 after the first step, where only the sum is left to do. */
INLINE void cell_backward(const layer *l, int64_t t, int64_t b, int64_t j, vec recurrent) {
    const int64_t H = l->H, n = H - j, unit = b * H + j;
    real *carried_dh = (real *)l->call->din[1].data + unit, *carried_dc = (real *)l->call->din[2].data + unit;
    vec dh = recurrent + load(carried_dh, n);
    bool passes = t < 0 || is_padding(l, t, b);
    store(carried_dh, passes ? dh : splat(0), n);
    if (t < 0) return;
    real *gates = l->gates + (t * l->B + b) * l->gate_stride + j;
    if (passes) {
        for (int q = 0; q < 4; q++) store(gates + q * H, splat(0), n);
        return;
    }
    vec i = load(gates, n), f = load(gates + H, n), g = load(gates + 2 * H, n), o = load(gates + 3 * H, n);
    vec tanh_c = load(l->tanh_c + t * l->B * H + unit, n);
    dh += load((const real *)l->call->dout[0].data + t * l->B * H + unit, n);
    vec dc = load(carried_dc, n) + dh * o * (1 - tanh_c * tanh_c);
    store(gates, dc * g * (i * (1 - i)), n);
    store(gates + H, dc * load(l->c + before(l, t) + unit, n) * (f * (1 - f)), n);
    store(gates + 2 * H, dc * i * (1 - g * g), n);
    store(gates + 3 * H, dh * tanh_c * (o * (1 - o)), n);
    store(carried_dc, dc * f, n);
}

static void recur_backward(void *context, sec_member member) {
    const layer l = *(const layer *)context;
    const int64_t H = l.H, width = PANEL_WIDTH, panels = (H + width - 1) / width;
    const share own = share_of(&l, member, panels);
    const sec_range packed = sec_share_of(member, panels, 1);
    quad tile[TILE_ROWS];
    for (int64_t p = packed.begin; p < packed.end; p++)
        TUNED(pack_rows)(l.panels + p * 4 * H, (const real *)l.call->in[4].data + p * width, H, 4 * H, H - p * width);
    for (int64_t s = l.T - 1; s >= -1; s--) {
        bool is_last = s == l.T - 1;
        const real *following = l.gates + (is_last ? 0 : time_of(&l, s + 1) * l.B * l.gate_stride);
        if (own.in_step || is_last) sec_team_barrier(member);
        for (int64_t p = own.panels.begin; p < own.panels.end; p++)
            for (int64_t b = own.rows.begin; b < own.rows.end;) {
                int rows = tile_height(own.rows.end - b);
                for (int r = 0; s >= 0 && r < rows; r++)
                    for (int64_t j = p * width; j < SEC_MIN(H, (p + 1) * width); j += LANES)
                        fetch_backward(&l, time_of(&l, s), b + r, j);
                TUNED(multiply_tile)
                (rows, vectors_in(H - p * width), tile, (sliver){following + b * l.gate_stride, l.gate_stride, 1},
                 l.panels + p * 4 * H, is_last ? 0 : 4 * H);
                for (int r = 0; r < rows; r++, b++)
                    for (int64_t q = 0, j = p * width; q < 4 && j < H; q++, j += LANES)
                        cell_backward(&l, s < 0 ? -1 : time_of(&l, s), b, j, tile[r].v[q]);
            }
    }
}

/* The gradients of weight_ih and the bias. */
static int input_backward(const layer *l) {
    const secant_call *c = l->call;
    const int64_t rows = *l->distinct ? *l->distinct : l->T * l->B;
    matrix dz = {l->gates, l->gate_stride, false}, x = {c->in[0].data, l->I, false};
    if (*l->distinct) {
        const row_groups groups = {l->distinct + 1, rows, l->distinct_gates, l->gate_stride};
        TUNED(sum_groups)(c->stream, dz, l->T * l->B, 4 * l->H, groups);
        dz.data = l->distinct_gates, x.data = l->distinct_x;
    }
    TUNED(sum_rows)(c->stream, dz, rows, 4 * l->H, c->din[5].data);
    dz.transposed = true;
    return TUNED(multiply)(c->stream, (product){4 * l->H, l->I, rows, dz, x, c->din[3].data, l->I, false});
}

static int backward(const secant_call *c) {
    layer l = layer_of(c);
    const int64_t N = l.T * l.B, I = l.I, H = l.H;
    const matrix dz = {l.gates, l.gate_stride, false}, dz_t = {l.gates, l.gate_stride, true};
    const matrix weight_ih = {c->in[3].data, I, false}, h = {l.h + before(&l, 0), H, false};
    memcpy(c->din[1].data, c->dout[1].data, (size_t)(l.B * H) * sizeof(real));
    memcpy(c->din[2].data, c->dout[2].data, (size_t)(l.B * H) * sizeof(real));
    sec_team_run(c->stream, cycles(&l), recur_backward, &l);
    SEC_TRY(TUNED(multiply)(c->stream, (product){N, I, 4 * H, dz, weight_ih, c->din[0].data, I, false}));
    SEC_TRY(TUNED(multiply)(c->stream, (product){4 * H, H, N, dz_t, h, c->din[4].data, H, false}));
    return input_backward(&l);
}

KERNEL(lstm, .forward = forward, .backward = backward, .workspace = workspace);
KERNEL(lstm_lengths, .forward = forward, .backward = backward, .workspace = workspace);
