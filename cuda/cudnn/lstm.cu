/* The two passes of the LSTM through cuDNN's RNN API.
 *
 * cuDNN wants the weights in one buffer of its own layout, and the states of all layers in one tensor, so those are
 * copied in and out. It does not run backwards in time, so reversed sequences are turned round for it. It takes no
 * empty sequence, so it runs one step of each, and what that step gives is replaced. */
#include "cuda/cudnn/lstm.h"

#include "config.h"
#include "cuda/failure.h"

#ifdef HAVE_CUDNN

#include "cuda/cudnn/network.h"
#include "cuda/launch.h"
#include "cuda/memory.h"

namespace gpu {
namespace {

/* The kernels here only move data. They move it in 16-bit words, so that one instance serves every dtype. */
using word = uint16_t;

/* Copies sequences [T,B,row_words] with the padding cleared, and each one turned round if the shape is reversed. Doing
 * it twice gives the first order back. `lengths` may be NULL. */
void rearrange_sequences(cudaStream_t stream, const lstm_shape &shape, const int32_t *lengths, int64_t row_words,
                         void *to, const void *from) {
    const int64_t T = shape.T;
    const int64_t B = shape.B;
    const bool reverse = shape.reverse;
    const word *source = static_cast<const word *>(from);
    word *target = static_cast<word *>(to);

    for_each_index(stream, T * B * row_words, [=] __device__(int64_t i) {
        const int64_t t = i / row_words / B;
        const int64_t b = i / row_words % B;
        const int64_t length = lengths ? lengths[b] : T;
        const int64_t source_t = reverse ? length - 1 - t : t;
        target[i] = t < length ? source[(source_t * B + b) * row_words + i % row_words] : 0;
    });
}

/* In a state [B,row_words], gives each empty sequence its row of `replacement`, or zeros if that is NULL. */
void replace_empty_rows(cudaStream_t stream, const int32_t *lengths, int64_t B, int64_t row_words, void *state,
                        const void *replacement) {
    const word *source = static_cast<const word *>(replacement);
    word *target = static_cast<word *>(state);

    for_each_index(stream, B * row_words, [=] __device__(int64_t i) {
        if (lengths[i / row_words] < 1) target[i] = source ? source[i] : 0;
    });
}

/* Writes the lengths [B] that cuDNN is told: at least 1, or T if `lengths` is NULL. */
void write_cudnn_lengths(cudaStream_t stream, const lstm_shape &shape, const int32_t *lengths, int32_t *cudnn_lengths) {
    const int32_t T = int32_t(shape.T);
    for_each_index(stream, shape.B,
                   [=] __device__(int64_t b) { cudnn_lengths[b] = lengths ? SEC_MAX(lengths[b], 1) : T; });
}

/* The h and c of all layers, each [layers,B,H]. */
struct stacked_state {
    char *h;
    char *c;
    size_t layer_bytes;

    char *of_layer(int layer, layer_tensor state) const {
        return (state == STATE_H ? h : c) + size_t(layer) * layer_bytes;
    }
};

/* One call, with its workspace laid out. */
struct cudnn_call {
    cudnn_network &network;
    cudaStream_t stream;
    const int32_t *lengths; /* [B], or NULL */
    bool is_rearranged;     /* cuDNN sees copies of the sequences, and not the call's own tensors */
    size_t state_bytes;     /* of one layer's h or c */

    size_t workspace_bytes;
    char *weights;
    char *dweights;
    char *work_space;
    char *reserve_space;
    stacked_state initial;
    stacked_state last;
    stacked_state dinitial;
    stacked_state dlast;
    void *x;
    void *dx;
    void *y;
    void *dy;
    int32_t *cudnn_lengths; /* [B] */

    explicit cudnn_call(const secant_call *call)
        : network(*static_cast<cudnn_network *>(call->state)), stream(stream_of(call)),
          lengths(network.lengths_of(call)), is_rearranged(network.has_lengths || network.reverse),
          state_bytes(size_t(network.B * network.H * network.element_bytes)) {
        workspace_layout layout(call);
        weights = layout.take<char>(int64_t(network.weight_bytes));
        dweights = layout.take<char>(int64_t(network.weight_bytes));
        work_space = layout.take<char>(int64_t(network.work_bytes));
        reserve_space = layout.take<char>(int64_t(network.reserve_bytes));

        initial = take_state(layout);
        last = take_state(layout);
        dinitial = take_state(layout);
        dlast = take_state(layout);

        x = take_sequences(layout, call->in[LSTM_X]);
        dx = take_sequences(layout, call->din[LSTM_X]);
        y = take_sequences(layout, call->out[LSTM_Y]);
        dy = take_sequences(layout, call->dout[LSTM_Y]);
        cudnn_lengths = layout.take<int32_t>(network.B);
        workspace_bytes = layout.bytes();
    }

    stacked_state take_state(workspace_layout &layout) const {
        stacked_state state = {};
        state.h = layout.take<char>(network.layers * int64_t(state_bytes));
        state.c = layout.take<char>(network.layers * int64_t(state_bytes));
        state.layer_bytes = state_bytes;
        return state;
    }

    /* Returns the memory in which cuDNN sees a tensor of sequences. */
    void *take_sequences(workspace_layout &layout, const secant_tensor &tensor) const {
        return is_rearranged ? layout.take<char>(secant_count(&tensor) * network.element_bytes) : tensor.data;
    }

    int64_t words_in(int64_t elements) const {
        return elements * network.element_bytes / int64_t(sizeof(word));
    }

    /* Moves sequences [T,B,width] between a tensor of the call and cuDNN's copy of it, if there is such a copy. */
    void move_sequences(void *to, const void *from, int64_t width) const {
        if (is_rearranged) rearrange_sequences(stream, network, lengths, words_in(width), to, from);
    }

    /* Copies one layer's state. An empty sequence gets its row of `for_empty` instead, or zeros if that is NULL, since
     * the step that cuDNN ran for it must not count. */
    void move_state(void *to, const void *from, const void *for_empty) const {
        copy_bytes(stream, to, from, state_bytes);
        if (lengths) replace_empty_rows(stream, lengths, network.B, words_in(network.H), to, for_empty);
    }

    /* cuDNN leaves padding unwritten, and may later multiply it by zero. */
    void clear_padding() const {
        clear_bytes(stream, reserve_space, network.reserve_bytes);
        clear_bytes(stream, y, size_t(network.T) * state_bytes);
        clear_bytes(stream, dx, size_t(network.T * network.B * network.I * network.element_bytes));
    }

    /* Calls visit(layer, state) for the h and the c of each layer. */
    template <class function> void for_each_state(const function &visit) const {
        for (int layer = 0; layer < network.layers; layer++)
            for (layer_tensor state : {STATE_H, STATE_C}) visit(layer, state);
    }
};

void forward(const secant_call *call) {
    const cudnn_call pass(call);
    cudnn_network &network = pass.network;

    if (pass.lengths) network.set_lengths(call);
    write_cudnn_lengths(pass.stream, network, pass.lengths, pass.cudnn_lengths);
    clear_bytes(pass.stream, pass.weights, network.weight_bytes);
    if (pass.lengths) pass.clear_padding();

    for (const weight_piece &piece : network.locate_weights(network.weights, pass.weights))
        copy_bytes(pass.stream, piece.in_cudnn, data_of<char>(call->in[piece.input]) + piece.offset, piece.bytes);
    pass.for_each_state([&](int layer, layer_tensor state) {
        const void *initial = call->in[input_index(layer, state)].data;
        copy_bytes(pass.stream, pass.initial.of_layer(layer, state), initial, pass.state_bytes);
    });
    pass.move_sequences(pass.x, call->in[LSTM_X].data, network.I);

    CHECK(cudnn().cudnnRNNForward(network.handle, network.rnn, CUDNN_FWD_MODE_TRAINING, pass.cudnn_lengths,
                                  network.x_descriptor, pass.x, network.y_descriptor, pass.y, network.state_descriptor,
                                  pass.initial.h, pass.last.h, network.state_descriptor, pass.initial.c, pass.last.c,
                                  network.weight_bytes, pass.weights, network.work_bytes, pass.work_space,
                                  network.reserve_bytes, pass.reserve_space));

    /* An empty sequence ends in the state that it began in. */
    pass.move_sequences(call->out[LSTM_Y].data, pass.y, network.H);
    pass.for_each_state([&](int layer, layer_tensor state) {
        const void *initial = call->in[input_index(layer, state)].data;
        pass.move_state(call->out[output_index(layer, state)].data, pass.last.of_layer(layer, state), initial);
    });
}

void backward(const secant_call *call) {
    const cudnn_call pass(call);
    cudnn_network &network = pass.network;

    /* No gradient may reach the step that cuDNN ran for an empty sequence. */
    pass.move_sequences(pass.dy, call->dout[LSTM_Y].data, network.H);
    pass.for_each_state([&](int layer, layer_tensor state) {
        pass.move_state(pass.dlast.of_layer(layer, state), call->dout[output_index(layer, state)].data, nullptr);
    });

    CHECK(cudnn().cudnnRNNBackwardData_v8(
        network.handle, network.rnn, pass.cudnn_lengths, network.y_descriptor, pass.y, pass.dy, network.x_descriptor,
        pass.dx, network.state_descriptor, pass.initial.h, pass.dlast.h, pass.dinitial.h, network.state_descriptor,
        pass.initial.c, pass.dlast.c, pass.dinitial.c, network.weight_bytes, pass.weights, network.work_bytes,
        pass.work_space, network.reserve_bytes, pass.reserve_space));

    /* The weights' gradient depends on what the call above left in the reserve space, and cuDNN can only add it. */
    clear_bytes(pass.stream, pass.dweights, network.weight_bytes);
    CHECK(cudnn().cudnnRNNBackwardWeights_v8(
        network.handle, network.rnn, CUDNN_WGRAD_MODE_ADD, pass.cudnn_lengths, network.x_descriptor, pass.x,
        network.state_descriptor, pass.initial.h, network.y_descriptor, pass.y, network.weight_bytes, pass.dweights,
        network.work_bytes, pass.work_space, network.reserve_bytes, pass.reserve_space));

    for (const weight_piece &piece : network.locate_weights(network.weight_gradients, pass.dweights))
        copy_bytes(pass.stream, data_of<char>(call->din[piece.input]) + piece.offset, piece.in_cudnn, piece.bytes);
    pass.move_sequences(call->din[LSTM_X].data, pass.dx, network.I);
    pass.for_each_state([&](int layer, layer_tensor state) {
        const void *dlast = call->dout[output_index(layer, state)].data;
        pass.move_state(call->din[input_index(layer, state)].data, pass.dinitial.of_layer(layer, state), dlast);
    });
}

size_t workspace_bytes(const secant_call *call) {
    return cudnn_call(call).workspace_bytes;
}

} // namespace

std::string open_cudnn(context &gpu) {
    try {
        cudnn();
    } catch (const failure &not_loaded) {
        fail(SEC_ABSENT, "device %s is absent: %s", gpu.device->name, not_loaded.message.c_str());
    }

    const size_t version = cudnn().cudnnGetVersion(); /* 10000 major + 100 minor + patch */
    gpu.cudnn = std::make_shared<cudnn_session>();
    return "cuDNN " + std::to_string(version / 10000) + "." + std::to_string(version % 10000 / 100);
}

void list_cudnn_kernels(kernel_list &list) {
    for (secant_dtype dtype : {SECANT_F32, SECANT_F64, SECANT_F16, SECANT_BF16}) {
        for (const char *op : LSTM_OPS) {
            secant_kernel &kernel = add_kernel<forward, backward>(list, op, dtype);
            kernel.flags = SECANT_TF32;
            kernel.workspace = workspace_bytes;
            attach_state<cudnn_network>(kernel);
        }
    }
}

} // namespace gpu

#else

namespace gpu {

std::string open_cudnn(context &gpu) {
    fail(SEC_ABSENT, "device %s is absent: Secant was built without cuDNN", gpu.device->name);
}

void list_cudnn_kernels(kernel_list &) {}

} // namespace gpu

#endif
