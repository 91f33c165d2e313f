/* The descriptors of the stand-in for cuDNN. */
#ifndef SEC_SIM_RNN_H
#define SEC_SIM_RNN_H

#include "sim.h"

#include <cudnn.h>

struct cudnnContext {
    int gpu;
    cudaStream_t stream;
};

struct cudnnTensorStruct {
    cudnnDataType_t type;
    std::vector<int> dims;
};

struct cudnnRNNStruct {
    cudnnDataType_t type;
    int I, H, layers;

    size_t item() const { return type == CUDNN_DATA_DOUBLE ? 8 : type == CUDNN_DATA_FLOAT ? 4 : 2; }
    size_t columns(int layer, int id) const { return size_t(layer == 0 && id < 4 ? I : H); }

    /* The layout is one that no caller could guess: blocks in a shuffled order, with gaps. */
    size_t block_bytes() const { return (size_t(H) * size_t(1 + (I > H ? I : H)) + 8) * item(); }
    size_t bias_at(int layer, int id) const { return size_t(layer * 8 + (id * 5 + 3) % 8) * block_bytes(); }
    size_t matrix_at(int layer, int id) const { return bias_at(layer, id) + size_t(H + 8) * item(); }
    size_t weight_bytes() const { return size_t(layers) * 8 * block_bytes(); }
};

struct cudnnRNNDataStruct {
    cudnnDataType_t type;
    int T, B, width;
    std::vector<int32_t> lengths;
};

namespace sim {
cudnnStatus_t broken(const char *rule);
}

#endif
