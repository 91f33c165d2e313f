/* An LSTM stack of one shape as cuDNN knows it: its descriptors, the sizes of its buffers, and where its weights
 * lie. */
#ifndef SEC_CUDA_CUDNN_NETWORK_H
#define SEC_CUDA_CUDNN_NETWORK_H

#include "cuda/context.h"
#include "cuda/cudnn/api.h"
#include "cuda/lstm/op.h"

namespace gpu {

/* Some bytes of one of the call's inputs, and where cuDNN keeps them. */
struct weight_piece {
    int input;     /* the position in call->in and call->din */
    size_t offset; /* in that tensor */
    size_t bytes;
    char *in_cudnn;
};

/* The pieces of all weights and biases in a buffer of cuDNN's layout. */
struct weight_map {
    const void *buffer = nullptr;
    std::vector<weight_piece> pieces;
};

/* The state of a cuDNN kernel for one shape. */
struct cudnn_network : lstm_shape {
    cudnnHandle_t handle;
    cudnnDataType_t type;
    int64_t element_bytes;

    dropout_descriptor no_dropout;
    rnn_descriptor rnn;
    sequence_descriptor x_descriptor;   /* [T,B,I] */
    sequence_descriptor y_descriptor;   /* [T,B,H] */
    tensor_descriptor state_descriptor; /* [layers,B,H], for both h and c */

    /* The sizes of cuDNN's weight space, work space and reserve space. */
    size_t weight_bytes = 0;
    size_t work_bytes = 0;
    size_t reserve_bytes = 0;

    weight_map weights;
    weight_map weight_gradients;

    /* Describes the call's shape to cuDNN. Throws SEC_UNSUPPORTED for one that cuDNN does not take. */
    explicit cudnn_network(const secant_call *call);

    /* Describes the call's lengths to cuDNN. It needs them on the host, so this waits for the call's stream. */
    void set_lengths(const secant_call *call);

    /* Returns the pieces in a buffer of weight_bytes. `map` remembers them for as long as the buffer stays the same. */
    const std::vector<weight_piece> &locate_weights(weight_map &map, const void *buffer) const;

  private:
    struct space_sizes {
        size_t work_bytes;
        size_t reserve_bytes;
    };

    std::vector<int32_t> host_lengths; /* as cuDNN sees them: at least 1 */
    double padding_value = 0;          /* its bytes are zero in every dtype */

    void describe_layers(bool allows_tf32);
    space_sizes describe_sequences();
    void choose_space_sizes();
    weight_piece gate_piece(int input, int gate, int64_t count, cudnnTensorDescriptor_t descriptor,
                            void *address) const;
};

} // namespace gpu

#endif
