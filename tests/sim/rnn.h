/* The handle and the descriptors of the stand-in for cuDNN. */
#ifndef SEC_SIM_RNN_H
#define SEC_SIM_RNN_H

#include "lstm_layer.h"
#include "stand_in.h"

#include <algorithm>
#include <cudnn.h>

namespace sim {

inline cudnnStatus_t broken(const char *rule) {
    return refuse(CUDNN_STATUS_BAD_PARAM, rule);
}

} // namespace sim

struct cudnnContext {
    int gpu;
    cudaStream_t stream;
};

struct cudnnTensorStruct {
    cudnnDataType_t type;
    std::vector<int> dims;
};

struct cudnnDropoutStruct {
    bool is_set;
};

/* The layout of the weights is one that no caller could guess: a block for each bias and its matrix, in a shuffled
 * order, with gaps. */
struct cudnnRNNStruct {
    static constexpr size_t GAP_ELEMENTS = 8;

    cudnnDataType_t type;
    int I;
    int H;
    int layers;

    size_t element_bytes() const {
        if (type == CUDNN_DATA_DOUBLE) return 8;
        return type == CUDNN_DATA_FLOAT ? 4 : 2;
    }

    size_t columns(int layer, int matrix) const {
        return size_t(layer == 0 && matrix < sim::GATES ? I : H);
    }

    size_t block_bytes() const {
        return (size_t(H) * size_t(1 + std::max(I, H)) + GAP_ELEMENTS) * element_bytes();
    }

    size_t bias_offset(int layer, int matrix) const {
        const int shuffled = (matrix * 5 + 3) % sim::MATRICES_PER_LAYER;
        return size_t(layer * sim::MATRICES_PER_LAYER + shuffled) * block_bytes();
    }

    size_t matrix_offset(int layer, int matrix) const {
        return bias_offset(layer, matrix) + (size_t(H) + GAP_ELEMENTS) * element_bytes();
    }

    size_t weight_bytes() const {
        return size_t(layers) * sim::MATRICES_PER_LAYER * block_bytes();
    }
};

/* Sequences [T,B,width]. */
struct cudnnRNNDataStruct {
    cudnnDataType_t type;
    int T;
    int B;
    int width;
    std::vector<int32_t> lengths;
};

#endif
