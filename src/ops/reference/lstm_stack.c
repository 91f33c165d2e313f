/* Stacked LSTM layers as one op, so that a device can overlap them. Each layer is a call of the op `lstm`, and takes
 * the y of the layer below as its x.
 *
 * The inputs are x, and then h0, c0, weight_ih, weight_hh and bias of each layer. The outputs are the top layer's y,
 * and then hn and cn of each layer. These ops have no arithmetic of their own, so `secant new` copies nothing here. */
#include "ops/real.h"

extern const secant_kernel TYPED(op_lstm);

/* The tensors of `lstm`. All but x and y belong to one layer. */
enum { LSTM_INPUTS = 6, LSTM_OUTPUTS = 3, INPUTS_PER_LAYER = LSTM_INPUTS - 1, OUTPUTS_PER_LAYER = LSTM_OUTPUTS - 1 };

/* The sections of one layer's workspace, in order: its y [T,B,H], dy [T,B,H], and the workspace of `lstm`. */
typedef enum { SECTION_Y, SECTION_DY, SECTION_LSTM } workspace_section;

/* A call of `lstm`, with the arrays that it points to. */
typedef struct {
    secant_call call;
    secant_tensor in[LSTM_INPUTS];
    secant_tensor din[LSTM_INPUTS];
    secant_tensor out[LSTM_OUTPUTS];
    secant_tensor dout[LSTM_OUTPUTS];
} layer_call;

static int layer_count(const secant_call *stack) {
    return (stack->outputs - 1) / OUTPUTS_PER_LAYER;
}

static size_t layer_workspace_size(const secant_call *stack) {
    const size_t y_size = (size_t)secant_count(&stack->out[0]) * sizeof(real);

    /* `lstm` sizes its workspace by h0 and y, which have the same places and shapes in the stack's call. */
    return 2 * y_size + TYPED(op_lstm).workspace(stack);
}

static size_t workspace_size(const secant_call *stack) {
    return (size_t)layer_count(stack) * layer_workspace_size(stack);
}

/* Returns where a section of a layer's workspace starts. */
static real *section_start(const secant_call *stack, int layer, workspace_section section) {
    real *layer_start = (real *)((char *)stack->workspace + (size_t)layer * layer_workspace_size(stack));
    return &layer_start[section * secant_count(&stack->out[0])];
}

/* Returns the y or dy of a layer below the top. */
static secant_tensor hidden_tensor(const secant_call *stack, int layer, workspace_section section) {
    secant_tensor tensor = stack->out[0];
    tensor.data = section_start(stack, layer, section);
    return tensor;
}

/* Fills `lstm` with the call of one layer. */
static void describe_layer(layer_call *lstm, const secant_call *stack, int layer) {
    const bool is_bottom = layer == 0;
    const bool is_top = layer == layer_count(stack) - 1;
    lstm->in[0] = is_bottom ? stack->in[0] : hidden_tensor(stack, layer - 1, SECTION_Y);
    lstm->din[0] = is_bottom ? stack->din[0] : hidden_tensor(stack, layer - 1, SECTION_DY);
    lstm->out[0] = is_top ? stack->out[0] : hidden_tensor(stack, layer, SECTION_Y);
    lstm->dout[0] = is_top ? stack->dout[0] : hidden_tensor(stack, layer, SECTION_DY);

    for (int k = 1; k < LSTM_INPUTS; k++) {
        lstm->in[k] = stack->in[layer * INPUTS_PER_LAYER + k];
        lstm->din[k] = stack->din[layer * INPUTS_PER_LAYER + k];
    }
    for (int k = 1; k < LSTM_OUTPUTS; k++) {
        lstm->out[k] = stack->out[layer * OUTPUTS_PER_LAYER + k];
        lstm->dout[k] = stack->dout[layer * OUTPUTS_PER_LAYER + k];
    }

    lstm->call = (secant_call){
        .size = sizeof(secant_call),
        .in = lstm->in,
        .out = lstm->out,
        .dout = lstm->dout,
        .din = lstm->din,
        .inputs = LSTM_INPUTS,
        .outputs = LSTM_OUTPUTS,
        .workspace = section_start(stack, layer, SECTION_LSTM),
    };
}

static int forward(const secant_call *stack) {
    for (int layer = 0; layer < layer_count(stack); layer++) {
        layer_call lstm;
        describe_layer(&lstm, stack, layer);
        TYPED(op_lstm).forward(&lstm.call);
    }
    return 0;
}

static int backward(const secant_call *stack) {
    for (int layer = layer_count(stack) - 1; layer >= 0; layer--) {
        layer_call lstm;
        describe_layer(&lstm, stack, layer);
        TYPED(op_lstm).backward(&lstm.call);
    }
    return 0;
}

/* The text that one layer adds to each side of the signature. `width` is the dimension of the layer's x. */
#define LAYER_IN(layer, width)                                                                                         \
    ", h0_" #layer "[b,h], c0_" #layer "[b,h], weight_ih_" #layer "[4*h," #width "], weight_hh_" #layer                \
    "[4*h,h], bias_" #layer "[4*h]"
#define LAYER_OUT(layer) ", hn_" #layer "[b,h], cn_" #layer "[b,h]"

#define STACK_OP(name, signature)                                                                                      \
    OP(name, signature, .forward = forward, .backward = backward, .workspace = workspace_size,                         \
       TRAITS(.fuses = "lstm", .is_recurrent = true))

/* clang-format off */
STACK_OP(lstm_stack2,
         "x[t,b,i]" LAYER_IN(0, i) LAYER_IN(1, h)
         " -> y[t,b,h]" LAYER_OUT(0) LAYER_OUT(1));
STACK_OP(lstm_stack3,
         "x[t,b,i]" LAYER_IN(0, i) LAYER_IN(1, h) LAYER_IN(2, h)
         " -> y[t,b,h]" LAYER_OUT(0) LAYER_OUT(1) LAYER_OUT(2));
STACK_OP(lstm_stack4,
         "x[t,b,i]" LAYER_IN(0, i) LAYER_IN(1, h) LAYER_IN(2, h) LAYER_IN(3, h)
         " -> y[t,b,h]" LAYER_OUT(0) LAYER_OUT(1) LAYER_OUT(2) LAYER_OUT(3));
/* clang-format on */
