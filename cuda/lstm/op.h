/* The arguments of the LSTM ops, which our own kernels and cuDNN's both serve. src/ops/reference/lstm.c has the
 * equations. */
#ifndef SEC_CUDA_LSTM_OP_H
#define SEC_CUDA_LSTM_OP_H

#include <secant/kernel.h>

namespace gpu {

/* One layer with lengths, and then stacks of 1 to MAX_LSTM_LAYERS layers. */
constexpr const char *LSTM_OPS[] = {"lstm_lengths", "lstm", "lstm_stack2", "lstm_stack3", "lstm_stack4"};

enum { GATE_I, GATE_F, GATE_G, GATE_O, GATES };

/* The inputs are x [T,B,I], then these five for each layer. lstm_lengths has the lengths [B] after its one layer. */
enum layer_tensor {
    STATE_H,   /* [B,H]: h0 among the inputs, and hn among the outputs */
    STATE_C,   /* [B,H]: c0 among the inputs, and cn among the outputs */
    WEIGHT_IH, /* [4H,I] in the first layer, and [4H,H] above it */
    WEIGHT_HH, /* [4H,H] */
    BIAS,      /* [4H] */
};

/* The outputs are y [T,B,H], then the two states of each layer. */
enum { INPUTS_PER_LAYER = 5, OUTPUTS_PER_LAYER = 2 };

enum { LSTM_X = 0, LSTM_LENGTHS = 1 + INPUTS_PER_LAYER, LSTM_Y = 0 };

/* Returns the position of a layer's tensor in call->in and call->din. */
inline int input_index(int layer, layer_tensor tensor) {
    return 1 + INPUTS_PER_LAYER * layer + tensor;
}

/* Returns the position of a layer's final state in call->out and call->dout. */
inline int output_index(int layer, layer_tensor state) {
    return 1 + OUTPUTS_PER_LAYER * layer + state;
}

struct lstm_shape {
    int64_t T; /* time steps */
    int64_t B; /* batch rows, each of which is one sequence */
    int64_t I; /* input features */
    int64_t H; /* hidden units */
    int layers;
    bool reverse;
    bool has_lengths;

    explicit lstm_shape(const secant_call *call)
        : T(call->in[LSTM_X].shape[0]), B(call->in[LSTM_X].shape[1]), I(call->in[LSTM_X].shape[2]),
          H(call->in[input_index(0, STATE_H)].shape[1]), layers((call->outputs - 1) / OUTPUTS_PER_LAYER),
          reverse(secant_attr(call, "reverse") != 0), has_lengths(call->inputs == LSTM_LENGTHS + 1) {}

    /* Returns the number of features that a layer takes in. */
    int64_t input_width(int layer) const {
        return layer == 0 ? I : H;
    }

    /* Returns a call's lengths [B], on the GPU, or NULL if its op has none. */
    const int32_t *lengths_of(const secant_call *call) const {
        return has_lengths ? static_cast<const int32_t *>(call->in[LSTM_LENGTHS].data) : nullptr;
    }
};

} // namespace gpu

#endif
