/* An LSTM layer over T steps of B sequences, with I inputs and H hidden units.
 * The gates lie in the order i, f, g, o. */
#include "zoo.h"

typedef enum {
    /* Correct */
    lstm_plain,
    lstm_sigmoid_by_tanh,        /* computes the sigmoid from tanh */
    lstm_backwards_with_lengths, /* runs from the last step to the first, on sequences of unequal lengths */

    /* Faulty */
    lstm_ignores_dcn,         /* backward ignores the gradient of the final cell state */
    lstm_gate_borrows,        /* the forget gate gets the gradient of the input gate */
    lstm_gate_one_percent,    /* the gradient of the output gate is 1% too large */
    lstm_gate_wrong_slope,    /* the gate g gets the slope of a sigmoid, in place of that of tanh */
    lstm_dc0_zero,            /* the gradient of the initial cell state is zero */
    lstm_hh_uses_new_h,       /* dweight_hh is built from the h after each step, in place of the h before it */
    lstm_hh_skips_first_step, /* dweight_hh lacks the share of the first step */
    lstm_dx_first_step_lost,  /* dx of the first step is zero */
    lstm_dx_one_step_late,    /* dx is stored one step later than it belongs */
    lstm_hh_tail_lost,        /* for H > 8, the columns of dweight_hh past the last multiple of 8 are zero */
    lstm_bias_doubled,        /* dbias is twice what it should be */
    lstm_gates_swapped,       /* the weights and biases of the input and forget gates are exchanged */
    lstm_forget_bias,         /* 1 is added to the forget gate's bias, as in TensorFlow's cell */
    lstm_padding_leaks        /* the state goes on changing in the padding past a sequence's length */
} lstm_variant;

/* The places of the tensors in the signature. */
enum { IN_X, IN_H0, IN_C0, IN_WEIGHT_IH, IN_WEIGHT_HH, IN_BIAS, IN_LENGTHS };

enum { OUT_Y, OUT_HN, OUT_CN };

/* The places of the gates along an axis of 4H. */
enum { GATE_I, GATE_F, GATE_G, GATE_O, GATES };

/* One call, with its sizes and the parts of its workspace. Those parts are in the order in which the steps run. */
typedef struct {
    const secant_call *call;
    lstm_variant variant;
    int64_t T;
    int64_t B;
    int64_t I;
    int64_t H;
    real *gates; /* [T,B,4H], after their activations */
    real *h;     /* [T+1,B,H], starting with h0 */
    real *c;     /* [T+1,B,H], starting with c0 */
    real *dz;    /* [4H], the gradient of one cell's gates before their activations */
} lstm_layer;

/* One step of one sequence. The pointers lead into the layer's workspace. */
typedef struct {
    int64_t step;    /* how many steps run before this one */
    int64_t row;     /* its row of x and y, taken as [T*B,I] and [T*B,H] */
    bool is_padding; /* whether it lies past the sequence's length */
    real *gates;
    const real *h_before;
    const real *c_before;
    real *h_after;
    real *c_after;
} lstm_cell;

static size_t workspace_size(const secant_call *call) {
    const size_t gates = GATES * bytes_of(&call->out[OUT_Y]);
    const size_t states = bytes_of(&call->in[IN_H0]) + bytes_of(&call->out[OUT_Y]);
    const size_t dz = bytes_of(&call->in[IN_BIAS]);
    return gates + 2 * states + dz;
}

static lstm_layer layer_of(const secant_call *call) {
    lstm_layer layer = {
        .call = call,
        .variant = variant_of(call),
        .T = call->in[IN_X].shape[0],
        .B = call->in[IN_X].shape[1],
        .I = call->in[IN_X].shape[2],
        .H = call->in[IN_H0].shape[1],
    };

    const int64_t state_size = layer.B * layer.H;
    layer.gates = call->workspace;
    layer.h = layer.gates + layer.T * GATES * state_size;
    layer.c = layer.h + (layer.T + 1) * state_size;
    layer.dz = layer.c + (layer.T + 1) * state_size;
    return layer;
}

/* Returns the cell of sequence b at a step. The variants that take lengths run backwards in time. */
static lstm_cell cell_of(const lstm_layer *layer, int64_t step, int64_t b) {
    const bool has_lengths = layer->call->inputs > IN_LENGTHS;
    const int32_t *lengths = has_lengths ? layer->call->in[IN_LENGTHS].data : NULL;
    const int64_t t = has_lengths ? layer->T - 1 - step : step;

    const int64_t before = (step * layer->B + b) * layer->H;
    const int64_t after = before + layer->B * layer->H;
    return (lstm_cell){
        .step = step,
        .row = t * layer->B + b,
        .is_padding = has_lengths && t >= lengths[b],
        .gates = layer->gates + GATES * before,
        .h_before = layer->h + before,
        .c_before = layer->c + before,
        .h_after = layer->h + after,
        .c_after = layer->c + after,
    };
}

/* Returns whether a cell only hands the state on. */
static bool is_skipped(const lstm_layer *layer, const lstm_cell *cell) {
    return cell->is_padding && layer->variant != lstm_padding_leaks;
}

/* Returns the row of the weights and the bias that feeds one of the 4H gate units. */
static int64_t weight_row_of(const lstm_layer *layer, int64_t unit) {
    const int64_t H = layer->H;
    if (layer->variant == lstm_gates_swapped && unit < 2 * H) return (unit + H) % (2 * H);
    return unit;
}

static real activate(lstm_variant variant, int64_t gate, real z) {
    if (gate == GATE_G) return tanh(z);
    if (variant == lstm_sigmoid_by_tanh) return (1 + tanh(z / 2)) / 2;
    return sigmoid(z);
}

/* z[gate] += weight[row[gate]] . input, for one unit of each gate. Each sum runs in order, but the four advance
 * together, so that the processor need not wait for one addition before it starts the next. */
static void add_products(real *restrict z, const real *weight, const int64_t *row, const real *input, int64_t width) {
    for (int64_t k = 0; k < width; k++) {
        z[GATE_I] += weight[row[GATE_I] * width + k] * input[k];
        z[GATE_F] += weight[row[GATE_F] * width + k] * input[k];
        z[GATE_G] += weight[row[GATE_G] * width + k] * input[k];
        z[GATE_O] += weight[row[GATE_O] * width + k] * input[k];
    }
}

/* gates = activate(bias + weight_ih x + weight_hh h) */
static void gates_forward(const lstm_layer *layer, const lstm_cell *cell) {
    const secant_call *call = layer->call;
    const int64_t H = layer->H;
    const real *x = (const real *)call->in[IN_X].data + cell->row * layer->I;
    const real *bias = call->in[IN_BIAS].data;

    for (int64_t j = 0; j < H; j++) {
        int64_t row[GATES];
        real z[GATES];
        for (int64_t gate = 0; gate < GATES; gate++) {
            const real extra_bias = layer->variant == lstm_forget_bias && gate == GATE_F ? 1 : 0;
            row[gate] = weight_row_of(layer, gate * H + j);
            z[gate] = bias[row[gate]] + extra_bias;
        }

        add_products(z, call->in[IN_WEIGHT_IH].data, row, x, layer->I);
        add_products(z, call->in[IN_WEIGHT_HH].data, row, cell->h_before, H);
        for (int64_t gate = 0; gate < GATES; gate++)
            cell->gates[gate * H + j] = activate(layer->variant, gate, z[gate]);
    }
}

/* c = f c + i g, and h = o tanh(c). The output y is h, or zero in the padding. */
static void state_forward(const lstm_layer *layer, const lstm_cell *cell) {
    const int64_t H = layer->H;
    const real *i = cell->gates + GATE_I * H;
    const real *f = cell->gates + GATE_F * H;
    const real *g = cell->gates + GATE_G * H;
    const real *o = cell->gates + GATE_O * H;
    real *y = (real *)layer->call->out[OUT_Y].data + cell->row * H;

    for (int64_t j = 0; j < H; j++) {
        if (is_skipped(layer, cell)) {
            cell->c_after[j] = cell->c_before[j];
            cell->h_after[j] = cell->h_before[j];
        } else {
            cell->c_after[j] = f[j] * cell->c_before[j] + i[j] * g[j];
            cell->h_after[j] = o[j] * tanh(cell->c_after[j]);
        }
        y[j] = cell->is_padding ? 0 : cell->h_after[j];
    }
}

static int forward(const secant_call *call) {
    const lstm_layer layer = layer_of(call);
    const size_t state_bytes = bytes_of(&call->in[IN_H0]);
    memcpy(layer.h, call->in[IN_H0].data, state_bytes);
    memcpy(layer.c, call->in[IN_C0].data, state_bytes);

    for (int64_t step = 0; step < layer.T; step++) {
        for (int64_t b = 0; b < layer.B; b++) {
            const lstm_cell cell = cell_of(&layer, step, b);
            gates_forward(&layer, &cell);
            state_forward(&layer, &cell);
        }
    }

    const int64_t final_state = layer.T * layer.B * layer.H;
    memcpy(call->out[OUT_HN].data, layer.h + final_state, state_bytes);
    memcpy(call->out[OUT_CN].data, layer.c + final_state, state_bytes);
    return 0;
}

/* Fills layer->dz from dh[H] and dc[H], the gradients of the state after the cell, and takes dc to before the cell. */
static void state_backward(const lstm_layer *layer, const lstm_cell *cell, const real *dh, real *dc) {
    const lstm_variant variant = layer->variant;
    const int64_t H = layer->H;
    const real *dy = (const real *)layer->call->dout[OUT_Y].data + cell->row * H;
    real *dz = layer->dz;

    for (int64_t j = 0; j < H; j++) {
        const real i = cell->gates[GATE_I * H + j];
        const real f = cell->gates[GATE_F * H + j];
        const real g = cell->gates[GATE_G * H + j];
        const real o = cell->gates[GATE_O * H + j];
        const real tanh_c = tanh(cell->c_after[j]);

        const real dh_after = dh[j] + (cell->is_padding ? 0 : dy[j]);
        const real dc_after = dc[j] + dh_after * o * (1 - tanh_c * tanh_c);
        dz[GATE_I * H + j] = dc_after * g * i * (1 - i);
        dz[GATE_F * H + j] = dc_after * cell->c_before[j] * f * (1 - f);
        dz[GATE_G * H + j] = dc_after * i * (1 - g * g);
        dz[GATE_O * H + j] = dh_after * tanh_c * o * (1 - o);
        dc[j] = dc_after * f;

        if (variant == lstm_gate_borrows) dz[GATE_F * H + j] = dz[GATE_I * H + j];
        if (variant == lstm_gate_wrong_slope) dz[GATE_G * H + j] = dc_after * i * (g * (1 - g));
        if (variant == lstm_gate_one_percent) dz[GATE_O * H + j] *= (real)1.01;
    }
}

/* Adds a cell's share of layer->dz to dx, dweight_ih and dbias. */
static void input_backward(const lstm_layer *layer, const lstm_cell *cell) {
    const secant_call *call = layer->call;
    const lstm_variant variant = layer->variant;
    const int64_t I = layer->I;
    const real *x = (const real *)call->in[IN_X].data + cell->row * I;
    const real *weight_ih = call->in[IN_WEIGHT_IH].data;
    real *dweight_ih = call->din[IN_WEIGHT_IH].data;
    real *dbias = call->din[IN_BIAS].data;

    int64_t dx_row = cell->row;
    if (variant == lstm_dx_one_step_late) dx_row = (cell->row + layer->B) % (layer->T * layer->B);
    real *dx = (real *)call->din[IN_X].data + dx_row * I;
    const int64_t dx_columns = variant == lstm_dx_first_step_lost && cell->step == 0 ? 0 : I;

    for (int64_t unit = 0; unit < GATES * layer->H; unit++) {
        const int64_t row = weight_row_of(layer, unit);
        const real dz = layer->dz[unit];
        for (int64_t k = 0; k < I; k++) dweight_ih[row * I + k] += dz * x[k];
        for (int64_t k = 0; k < dx_columns; k++) dx[k] += dz * weight_ih[row * I + k];
        dbias[row] += variant == lstm_bias_doubled ? 2 * dz : dz;
    }
}

/* Adds a cell's share of layer->dz to dweight_hh, and sets dh[H] to the gradient of the h before the cell. */
static void recurrence_backward(const lstm_layer *layer, const lstm_cell *cell, real *dh) {
    const lstm_variant variant = layer->variant;
    const int64_t H = layer->H;
    const real *h = variant == lstm_hh_uses_new_h ? cell->h_after : cell->h_before;
    const real *weight_hh = layer->call->in[IN_WEIGHT_HH].data;
    real *dweight_hh = layer->call->din[IN_WEIGHT_HH].data;

    int64_t dweight_columns = H;
    if (variant == lstm_hh_skips_first_step && cell->step == 0) dweight_columns = 0;
    if (variant == lstm_hh_tail_lost && H > 8) dweight_columns = without_tail(H, 8);

    for (int64_t k = 0; k < H; k++) dh[k] = 0;
    for (int64_t unit = 0; unit < GATES * H; unit++) {
        const int64_t row = weight_row_of(layer, unit);
        const real dz = layer->dz[unit];
        for (int64_t k = 0; k < dweight_columns; k++) dweight_hh[row * H + k] += dz * h[k];
        for (int64_t k = 0; k < H; k++) dh[k] += dz * weight_hh[row * H + k];
    }
}

static int backward(const secant_call *call) {
    const lstm_layer layer = layer_of(call);
    for (int input = IN_X; input <= IN_BIAS; input++) set_to_zero(&call->din[input]);

    /* dh and dc, each [B,H], go back through the steps, from the gradients of hn and cn to those of h0 and c0. */
    real *dh = call->din[IN_H0].data;
    real *dc = call->din[IN_C0].data;
    const size_t state_bytes = bytes_of(&call->in[IN_H0]);
    memcpy(dh, call->dout[OUT_HN].data, state_bytes);
    if (layer.variant != lstm_ignores_dcn) memcpy(dc, call->dout[OUT_CN].data, state_bytes);

    for (int64_t step = layer.T - 1; step >= 0; step--) {
        for (int64_t b = layer.B - 1; b >= 0; b--) {
            const lstm_cell cell = cell_of(&layer, step, b);
            if (is_skipped(&layer, &cell)) continue;

            state_backward(&layer, &cell, dh + b * layer.H, dc + b * layer.H);
            input_backward(&layer, &cell);
            recurrence_backward(&layer, &cell, dh + b * layer.H);
        }
    }

    if (layer.variant == lstm_dc0_zero) set_to_zero(&call->din[IN_C0]);
    return 0;
}

#define INPUTS "x[t,b,i], h0[b,h], c0[b,h], weight_ih[4*h,i], weight_hh[4*h,h], bias[4*h]"
#define OUTPUTS " -> y[t,b,h], hn[b,h], cn[b,h]"
#define FUNCTIONS .forward = forward, .backward = backward, .workspace = workspace_size
#define LSTM OP("lstm", INPUTS OUTPUTS), FUNCTIONS
#define WITH_LENGTHS OP("lstm_lengths", INPUTS ", lengths[b]<=t" OUTPUTS), FUNCTIONS, .attributes = "reverse=1"

/* clang-format off */
SECANT_KERNELS(
    CORRECT(lstm_plain, LSTM),
    CORRECT(lstm_sigmoid_by_tanh, LSTM, .limits = "h<=130"),
    CORRECT(lstm_backwards_with_lengths, WITH_LENGTHS, .limits = "h<=130"),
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
    NEEDS_REFERENCE(lstm_gates_swapped, "y|hn|cn", "formula", LSTM),
    NEEDS_REFERENCE(lstm_forget_bias, "y|hn|cn", "formula", LSTM),
    FAULTY(lstm_padding_leaks, "y|hn|cn", "padding", WITH_LENGTHS))
/* clang-format on */
