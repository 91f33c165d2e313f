/* The part of cuDNN that the LSTM uses, and owners for its handles and descriptors. */
#ifndef SEC_CUDA_CUDNN_API_H
#define SEC_CUDA_CUDNN_API_H

#include "cuda/library.h"

#include <algorithm>
#include <cudnn.h>

namespace gpu {

struct cudnn_api : library {
    cudnn_api() : library("cuDNN", "libcudnn.so.", CUDNN_MAJOR) {}

    LIBRARY_FUNCTION(cudnnGetVersion);
    LIBRARY_FUNCTION(cudnnGetErrorString);
    LIBRARY_FUNCTION(cudnnGetLastErrorString);
    LIBRARY_FUNCTION(cudnnCreate);
    LIBRARY_FUNCTION(cudnnDestroy);
    LIBRARY_FUNCTION(cudnnSetStream);
    LIBRARY_FUNCTION(cudnnCreateTensorDescriptor);
    LIBRARY_FUNCTION(cudnnSetTensorNdDescriptor);
    LIBRARY_FUNCTION(cudnnGetTensorNdDescriptor);
    LIBRARY_FUNCTION(cudnnDestroyTensorDescriptor);
    LIBRARY_FUNCTION(cudnnCreateDropoutDescriptor);
    LIBRARY_FUNCTION(cudnnSetDropoutDescriptor);
    LIBRARY_FUNCTION(cudnnDestroyDropoutDescriptor);
    LIBRARY_FUNCTION(cudnnCreateRNNDescriptor);
    LIBRARY_FUNCTION(cudnnSetRNNDescriptor_v8);
    LIBRARY_FUNCTION(cudnnDestroyRNNDescriptor);
    LIBRARY_FUNCTION(cudnnCreateRNNDataDescriptor);
    LIBRARY_FUNCTION(cudnnSetRNNDataDescriptor);
    LIBRARY_FUNCTION(cudnnDestroyRNNDataDescriptor);
    LIBRARY_FUNCTION(cudnnGetRNNWeightSpaceSize);
    LIBRARY_FUNCTION(cudnnGetRNNWeightParams);
    LIBRARY_FUNCTION(cudnnGetRNNTempSpaceSizes);
    LIBRARY_FUNCTION(cudnnRNNForward);
    LIBRARY_FUNCTION(cudnnRNNBackwardData_v8);
    LIBRARY_FUNCTION(cudnnRNNBackwardWeights_v8);
};

/* Returns cuDNN's functions. The first call loads the library, and throws if it cannot. */
inline const cudnn_api &cudnn() {
    static const cudnn_api api;
    return api;
}

/* Throws unless a call of cuDNN succeeded. What cuDNN does not support becomes SEC_UNSUPPORTED, and so a skip. */
inline void check(cudnnStatus_t status, const char *call) {
    if (status == CUDNN_STATUS_SUCCESS) return;

    check_for_fault();
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) check(cudaErrorMemoryAllocation, call);

    char detail[400] = "";
    cudnn().cudnnGetLastErrorString(detail, sizeof detail);
    std::replace(detail, detail + sizeof detail, '\n', ' ');

    const bool is_unsupported = CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
    fail(is_unsupported ? SEC_UNSUPPORTED : SEC_FAILED, "%s gave %s%s%s", function_name(call).c_str(),
         cudnn().cudnnGetErrorString(status), *detail ? ": " : "", detail);
}

/* Owns a handle or a descriptor, and converts to it. */
template <class handle_type> class cudnn_object {
    handle_type handle = nullptr;
    cudnnStatus_t (*destroy)(handle_type);

  public:
    cudnn_object(cudnnStatus_t (*create)(handle_type *), cudnnStatus_t (*destroyer)(handle_type)) : destroy(destroyer) {
        check(create(&handle), "making a cuDNN handle or descriptor");
    }

    cudnn_object(const cudnn_object &) = delete;

    ~cudnn_object() {
        ignore(destroy(handle));
    }

    operator handle_type() const {
        return handle;
    }
};

struct tensor_descriptor : cudnn_object<cudnnTensorDescriptor_t> {
    tensor_descriptor() : cudnn_object(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor) {}
};

struct dropout_descriptor : cudnn_object<cudnnDropoutDescriptor_t> {
    dropout_descriptor() : cudnn_object(cudnn().cudnnCreateDropoutDescriptor, cudnn().cudnnDestroyDropoutDescriptor) {}
};

struct rnn_descriptor : cudnn_object<cudnnRNNDescriptor_t> {
    rnn_descriptor() : cudnn_object(cudnn().cudnnCreateRNNDescriptor, cudnn().cudnnDestroyRNNDescriptor) {}
};

struct sequence_descriptor : cudnn_object<cudnnRNNDataDescriptor_t> {
    sequence_descriptor() : cudnn_object(cudnn().cudnnCreateRNNDataDescriptor, cudnn().cudnnDestroyRNNDataDescriptor) {}
};

/* The cuDNN handle of one device. */
struct cudnn_session {
    cudnn_object<cudnnHandle_t> handle{cudnn().cudnnCreate, cudnn().cudnnDestroy};
};

} // namespace gpu

#endif
