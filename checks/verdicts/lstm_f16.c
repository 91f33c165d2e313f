/* A correct LSTM on f16 tensors, with f32 arithmetic. It rounds the gradients of the gates to f16, as it must if tensor
 * cores are to multiply them. There are T steps of B sequences, with I inputs and H hidden units. */
#define DTYPE SECANT_F16
#include "../zoo/zoo.h"

enum { IN_X, IN_H0, IN_C0, IN_WEIGHT_IH, IN_WEIGHT_HH, IN_BIAS, INPUTS };

enum { OUT_Y, OUT_HN, OUT_CN };

enum { GATE_I, GATE_F, GATE_G, GATE_O, GATES };

/* The sizes of a call, and the parts of its workspace. A row is one step of one sequence. */
typedef struct {
    int64_t rows; /* T * B */
    int64_t B;
    int64_t I;
    int64_t H;
    float *in[INPUTS];  /* the inputs in f32 */
    float *din[INPUTS]; /* their gradients in f32 */
    float *gates;       /* [T*B,4H], after their activations */
    float *h;           /* [(T+1)*B,H], starting with h0 */
    float *c;           /* [(T+1)*B,H], starting with c0 */
    float *dz;          /* [4H], the gradient of one row's gates before their activations */
} lstm_layer;

static size_t workspace_size(const secant_call *call) {
    size_t size = (GATES + 2) * bytes_of(&call->out[OUT_Y]);
    size += 2 * bytes_of(&call->in[IN_H0]) + bytes_of(&call->in[IN_BIAS]);
    for (int input = 0; input < INPUTS; input++) size += 2 * bytes_of(&call->in[input]);
    return size;
}

static lstm_layer layer_of(const secant_call *call) {
    const int64_t *shape = call->in[IN_X].shape;
    lstm_layer layer = {.rows = shape[0] * shape[1], .B = shape[1], .I = shape[2], .H = call->in[IN_H0].shape[1]};

    float *unused = call->workspace;
    for (int input = 0; input < INPUTS; input++) {
        const int64_t count = secant_count(&call->in[input]);
        layer.in[input] = unused;
        layer.din[input] = unused + count;
        unused += 2 * count;
    }

    const int64_t states = (layer.rows + layer.B) * layer.H;
    layer.gates = unused;
    layer.h = layer.gates + layer.rows * GATES * layer.H;
    layer.c = layer.h + states;
    layer.dz = layer.c + states;
    return layer;
}

static void load(float *values, const secant_tensor *tensor) {
    const uint16_t *stored = tensor->data;
    for (int64_t k = 0; k < secant_count(tensor); k++) values[k] = secant_from_f16(stored[k]);
}

static void store(const secant_tensor *tensor, const float *values) {
    uint16_t *stored = tensor->data;
    for (int64_t k = 0; k < secant_count(tensor); k++) stored[k] = secant_to_f16(values[k]);
}

static float dot(const float *a, const float *b, int64_t count) {
    float sum = 0;
    for (int64_t k = 0; k < count; k++) sum += a[k] * b[k];
    return sum;
}

/* sum += factor * terms */
static void add_scaled(float *sum, float factor, const float *terms, int64_t count) {
    for (int64_t k = 0; k < count; k++) sum[k] += factor * terms[k];
}

static void row_forward(const lstm_layer *layer, int64_t row) {
    const int64_t I = layer->I;
    const int64_t H = layer->H;
    float *gates = layer->gates + row * GATES * H;

    for (int64_t unit = 0; unit < GATES * H; unit++) {
        const float from_x = dot(layer->in[IN_WEIGHT_IH] + unit * I, layer->in[IN_X] + row * I, I);
        const float from_h = dot(layer->in[IN_WEIGHT_HH] + unit * H, layer->h + row * H, H);
        const float z = from_x + from_h + layer->in[IN_BIAS][unit];
        gates[unit] = unit / H == GATE_G ? tanh(z) : sigmoid(z);
    }

    for (int64_t j = 0; j < H; j++) {
        const int64_t before = row * H + j;
        const int64_t after = before + layer->B * H;
        layer->c[after] = gates[GATE_F * H + j] * layer->c[before] + gates[GATE_I * H + j] * gates[GATE_G * H + j];
        layer->h[after] = gates[GATE_O * H + j] * tanh(layer->c[after]);
    }
}

static int forward(const secant_call *call) {
    const lstm_layer layer = layer_of(call);
    for (int input = 0; input < INPUTS; input++) load(layer.in[input], &call->in[input]);
    load(layer.h, &call->in[IN_H0]);
    load(layer.c, &call->in[IN_C0]);

    for (int64_t row = 0; row < layer.rows; row++) row_forward(&layer, row);

    store(&call->out[OUT_Y], layer.h + layer.B * layer.H);
    store(&call->out[OUT_HN], layer.h + layer.rows * layer.H);
    store(&call->out[OUT_CN], layer.c + layer.rows * layer.H);
    return 0;
}

/* Fills dz from dy[H], dh[H] and dc[H], and takes dc back to before the step. */
static void gates_backward(const lstm_layer *layer, int64_t row, const uint16_t *dy, const float *dh, float *dc) {
    const int64_t H = layer->H;
    const float *gates = layer->gates + row * GATES * H;

    for (int64_t j = 0; j < H; j++) {
        const float i = gates[GATE_I * H + j];
        const float f = gates[GATE_F * H + j];
        const float g = gates[GATE_G * H + j];
        const float o = gates[GATE_O * H + j];
        const float tanh_c = tanh(layer->c[(row + layer->B) * H + j]);
        const float dh_after = dh[j] + secant_from_f16(dy[j]);
        const float dc_after = dc[j] + dh_after * o * (1 - tanh_c * tanh_c);

        layer->dz[GATE_I * H + j] = dc_after * g * i * (1 - i);
        layer->dz[GATE_F * H + j] = dc_after * layer->c[row * H + j] * f * (1 - f);
        layer->dz[GATE_G * H + j] = dc_after * i * (1 - g * g);
        layer->dz[GATE_O * H + j] = dh_after * tanh_c * o * (1 - o);
        dc[j] = dc_after * f;
    }
}

/* Adds a row's share to the gradients of x and the parameters, and takes dh[H] back to before the step. */
static void products_backward(const lstm_layer *layer, int64_t row, float *dh) {
    const int64_t I = layer->I;
    const int64_t H = layer->H;
    memset(dh, 0, (size_t)H * sizeof *dh);

    for (int64_t unit = 0; unit < GATES * H; unit++) {
        const float dz = secant_from_f16(secant_to_f16(layer->dz[unit]));
        add_scaled(layer->din[IN_X] + row * I, dz, layer->in[IN_WEIGHT_IH] + unit * I, I);
        add_scaled(dh, dz, layer->in[IN_WEIGHT_HH] + unit * H, H);
        add_scaled(layer->din[IN_WEIGHT_IH] + unit * I, dz, layer->in[IN_X] + row * I, I);
        add_scaled(layer->din[IN_WEIGHT_HH] + unit * H, dz, layer->h + row * H, H);
        layer->din[IN_BIAS][unit] += dz;
    }
}

static int backward(const secant_call *call) {
    const lstm_layer layer = layer_of(call);
    const uint16_t *dy = call->dout[OUT_Y].data;
    for (int input = 0; input < INPUTS; input++) memset(layer.din[input], 0, bytes_of(&call->in[input]));
    load(layer.din[IN_H0], &call->dout[OUT_HN]);
    load(layer.din[IN_C0], &call->dout[OUT_CN]);

    for (int64_t row = layer.rows - 1; row >= 0; row--) {
        float *dh = layer.din[IN_H0] + row % layer.B * layer.H;
        float *dc = layer.din[IN_C0] + row % layer.B * layer.H;
        gates_backward(&layer, row, dy + row * layer.H, dh, dc);
        products_backward(&layer, row, dh);
    }

    for (int input = 0; input < INPUTS; input++) store(&call->din[input], layer.din[input]);
    return 0;
}

SECANT_KERNELS({
    .name = "lstm_f16",
    .op = "lstm",
    .dtype = DTYPE,
    .forward = forward,
    .backward = backward,
    .workspace = workspace_size,
})
