/* Describes an LSTM stack to cuDNN, and asks cuDNN where it keeps the weights. */
#include "config.h"

#ifdef HAVE_CUDNN

#include "cuda/cudnn/network.h"
#include "cuda/memory.h"

namespace gpu {
namespace {

enum { MAX_CUDNN_STEPS = 65535 };

/* cuDNN numbers the matrices of a layer: the four gates of weight_ih, and then those of weight_hh. */
enum { MATRICES_PER_LAYER = 2 * GATES };

cudnnDataType_t cudnn_type_of(secant_dtype dtype) {
    switch (dtype) {
    case SECANT_F64: return CUDNN_DATA_DOUBLE;
    case SECANT_F32: return CUDNN_DATA_FLOAT;
    case SECANT_F16: return CUDNN_DATA_HALF;
    default: return CUDNN_DATA_BFLOAT16;
    }
}

int64_t element_bytes_of(cudnnDataType_t type) {
    switch (type) {
    case CUDNN_DATA_DOUBLE: return 8;
    case CUDNN_DATA_FLOAT: return 4;
    default: return 2;
    }
}

/* For f32 the default math type would allow TF32, so another is always named. */
cudnnMathType_t math_type_for(cudnnDataType_t type, bool allows_tf32) {
    if (type == CUDNN_DATA_DOUBLE) return CUDNN_DEFAULT_MATH;
    if (type == CUDNN_DATA_FLOAT && !allows_tf32) return CUDNN_FMA_MATH;
    return CUDNN_TENSOR_OP_MATH;
}

void check_limits(const lstm_shape &shape) {
    if (shape.T > MAX_CUDNN_STEPS) fail(SEC_UNSUPPORTED, "cuDNN takes at most %d steps", MAX_CUDNN_STEPS);

    const int64_t most_columns = SEC_MAX(GATES * shape.H, shape.I);
    const int64_t most_rows = SEC_MAX(shape.T * shape.B, shape.H);
    if (double(most_columns) * double(most_rows) > INT32_MAX)
        fail(SEC_UNSUPPORTED, "cuDNN takes no tensor of 2^31 elements");
}

/* Adds a piece to a list. One that continues another on both sides is merged with it, which saves a copy. */
void add_piece(std::vector<weight_piece> &pieces, const weight_piece &added) {
    for (weight_piece &piece : pieces) {
        const bool continues_in_tensor = piece.input == added.input && piece.offset + piece.bytes == added.offset;
        const bool continues_in_cudnn = piece.in_cudnn + piece.bytes == added.in_cudnn;
        if (continues_in_tensor && continues_in_cudnn) {
            piece.bytes += added.bytes;
            return;
        }
    }
    pieces.push_back(added);
}

} // namespace

cudnn_network::cudnn_network(const secant_call *call)
    : lstm_shape(call), handle(context_of(call).cudnn->handle), type(cudnn_type_of(call->in[LSTM_X].dtype)),
      element_bytes(element_bytes_of(type)) {
    check_limits(*this);

    CHECK(cudnn().cudnnSetStream(handle, stream_of(call)));
    describe_layers(context_of(call).tf32);
    choose_space_sizes();
}

void cudnn_network::describe_layers(bool allows_tf32) {
    const cudnnDataType_t math_precision = type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    const int projection_size = int(H); /* which means no projection */
    CHECK(cudnn().cudnnSetDropoutDescriptor(no_dropout, handle, 0, nullptr, 0, 0));
    CHECK(cudnn().cudnnSetRNNDescriptor_v8(rnn, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS,
                                           CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, type, math_precision,
                                           math_type_for(type, allows_tf32), int(I), int(H), projection_size, layers,
                                           no_dropout, CUDNN_RNN_PADDED_IO_ENABLED));

    const int state_shape[] = {layers, int(B), int(H)};
    const int state_strides[] = {int(B * H), int(H), 1};
    CHECK(cudnn().cudnnSetTensorNdDescriptor(state_descriptor, type, 3, state_shape, state_strides));

    CHECK(cudnn().cudnnGetRNNWeightSpaceSize(handle, rnn, &weight_bytes));
}

/* Describes x and y with the present host_lengths, and returns the spaces that cuDNN needs for them. */
cudnn_network::space_sizes cudnn_network::describe_sequences() {
    const cudnnRNNDataLayout_t layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
    CHECK(cudnn().cudnnSetRNNDataDescriptor(x_descriptor, type, layout, int(T), int(B), int(I), host_lengths.data(),
                                            &padding_value));
    CHECK(cudnn().cudnnSetRNNDataDescriptor(y_descriptor, type, layout, int(T), int(B), int(H), host_lengths.data(),
                                            &padding_value));

    space_sizes needed = {};
    CHECK(cudnn().cudnnGetRNNTempSpaceSizes(handle, rnn, CUDNN_FWD_MODE_TRAINING, x_descriptor, &needed.work_bytes,
                                            &needed.reserve_bytes));
    return needed;
}

/* The sizes must be fixed before any lengths are known. cuDNN may take another path, with other sizes, once the lengths
 * differ, so an op with lengths asks about both cases, and takes twice the larger answer. */
void cudnn_network::choose_space_sizes() {
    host_lengths.assign(size_t(B), int32_t(T));
    const space_sizes full = describe_sequences();
    work_bytes = full.work_bytes;
    reserve_bytes = full.reserve_bytes;
    if (!has_lengths) return;

    host_lengths.back() = 1;
    const space_sizes uneven = describe_sequences();
    work_bytes = 2 * SEC_MAX(full.work_bytes, uneven.work_bytes);
    reserve_bytes = 2 * SEC_MAX(full.reserve_bytes, uneven.reserve_bytes);
}

void cudnn_network::set_lengths(const secant_call *call) {
    copy_bytes(stream_of(call), host_lengths.data(), lengths_of(call), host_lengths.size() * sizeof(int32_t));
    CHECK(cudaStreamSynchronize(stream_of(call)));
    for (int32_t &length : host_lengths) length = SEC_MAX(length, 1);

    const space_sizes needed = describe_sequences();
    if (needed.work_bytes > work_bytes || needed.reserve_bytes > reserve_bytes)
        fail(SEC_UNSUPPORTED, "cuDNN wants more memory at these lengths than at full ones");
}

/* Returns the piece for one gate's `count` elements of an input, which cuDNN has described and placed at `address`. */
weight_piece cudnn_network::gate_piece(int input, int gate, int64_t count, cudnnTensorDescriptor_t descriptor,
                                       void *address) const {
    cudnnDataType_t found_type = type;
    int rank = 0;
    int shape[3] = {};
    int strides[3] = {};
    if (address) CHECK(cudnn().cudnnGetTensorNdDescriptor(descriptor, 3, &found_type, &rank, shape, strides));

    const bool has_expected_shape =
        rank == 3 && shape[0] == 1 && shape[1] == H && int64_t(shape[1]) * shape[2] == count;
    if (!has_expected_shape || found_type != type)
        fail(SEC_FAILED, "cuDNN keeps a gate's weights in a shape that Secant does not know");

    weight_piece piece = {};
    piece.input = input;
    piece.bytes = size_t(count * element_bytes);
    piece.offset = size_t(gate) * piece.bytes;
    piece.in_cudnn = static_cast<char *>(address);
    return piece;
}

/* cuDNN has a bias with weight_ih and another with weight_hh. Ours is the one with weight_ih. The other stays zero, and
 * its gradient, which is the same, is not read. */
const std::vector<weight_piece> &cudnn_network::locate_weights(weight_map &map, const void *buffer) const {
    if (map.buffer == buffer) return map.pieces;

    const tensor_descriptor matrix;
    const tensor_descriptor bias;
    map.pieces.clear();
    for (int layer = 0; layer < layers; layer++) {
        for (int id = 0; id < MATRICES_PER_LAYER; id++) {
            void *matrix_address = nullptr;
            void *bias_address = nullptr;
            CHECK(cudnn().cudnnGetRNNWeightParams(handle, rnn, layer, weight_bytes, buffer, id, matrix, &matrix_address,
                                                  bias, &bias_address));

            const int gate = id % GATES;
            const bool is_weight_ih = id < GATES;
            const int input = input_index(layer, is_weight_ih ? WEIGHT_IH : WEIGHT_HH);
            const int64_t columns = is_weight_ih ? input_width(layer) : H;
            add_piece(map.pieces, gate_piece(input, gate, H * columns, matrix, matrix_address));
            if (is_weight_ih) add_piece(map.pieces, gate_piece(input_index(layer, BIAS), gate, H, bias, bias_address));
        }
    }

    map.buffer = buffer;
    return map.pieces;
}

} // namespace gpu

#endif
