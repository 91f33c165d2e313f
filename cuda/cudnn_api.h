/* The part of cuDNN that the LSTM uses. */
#ifndef SEC_CUDA_CUDNN_API_H
#define SEC_CUDA_CUDNN_API_H

#include "cuda/library.h"

#include <algorithm>
#include <cudnn.h>

namespace gpu {

struct cudnn_api : library {
    cudnn_api() : library("cuDNN", "libcudnn.so.", CUDNN_MAJOR) {}
    SEC_FUNCTION(cudnnGetVersion);
    SEC_FUNCTION(cudnnGetErrorString);
    SEC_FUNCTION(cudnnGetLastErrorString);
    SEC_FUNCTION(cudnnCreate);
    SEC_FUNCTION(cudnnDestroy);
    SEC_FUNCTION(cudnnSetStream);
    SEC_FUNCTION(cudnnCreateTensorDescriptor);
    SEC_FUNCTION(cudnnSetTensorNdDescriptor);
    SEC_FUNCTION(cudnnGetTensorNdDescriptor);
    SEC_FUNCTION(cudnnDestroyTensorDescriptor);
    SEC_FUNCTION(cudnnCreateDropoutDescriptor);
    SEC_FUNCTION(cudnnSetDropoutDescriptor);
    SEC_FUNCTION(cudnnDestroyDropoutDescriptor);
    SEC_FUNCTION(cudnnCreateRNNDescriptor);
    SEC_FUNCTION(cudnnSetRNNDescriptor_v8);
    SEC_FUNCTION(cudnnDestroyRNNDescriptor);
    SEC_FUNCTION(cudnnCreateRNNDataDescriptor);
    SEC_FUNCTION(cudnnSetRNNDataDescriptor);
    SEC_FUNCTION(cudnnDestroyRNNDataDescriptor);
    SEC_FUNCTION(cudnnGetRNNWeightSpaceSize);
    SEC_FUNCTION(cudnnGetRNNWeightParams);
    SEC_FUNCTION(cudnnGetRNNTempSpaceSizes);
    SEC_FUNCTION(cudnnRNNForward);
    SEC_FUNCTION(cudnnRNNBackwardData_v8);
    SEC_FUNCTION(cudnnRNNBackwardWeights_v8);
};

inline const cudnn_api &cudnn() {
    static const cudnn_api api;
    return api;
}

inline void check(cudnnStatus_t status, const char *call) {
    if (status == CUDNN_STATUS_SUCCESS) return;
    char detail[400] = "";
    check_for_fault();
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) check(cudaErrorMemoryAllocation, call);
    cudnn().cudnnGetLastErrorString(detail, sizeof detail);
    std::replace(detail, detail + sizeof detail, '\n', ' ');
    fail(CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED ? SEC_UNSUPPORTED : SEC_FAILED, "%s gave %s%s%s",
         name_of(call).c_str(), cudnn().cudnnGetErrorString(status), *detail ? ": " : "", detail);
}

/* Owns a handle or a descriptor. */
template <class T> class owned {
    T value = nullptr;
    cudnnStatus_t (*destroy)(T);

  public:
    owned(cudnnStatus_t (*create)(T *), cudnnStatus_t (*release)(T)) : destroy(release) {
        check(create(&value), "making a cuDNN handle or descriptor");
    }
    owned(const owned &) = delete;
    ~owned() { ignore(destroy(value)); }
    operator T() const { return value; }
};

} // namespace gpu

#endif
