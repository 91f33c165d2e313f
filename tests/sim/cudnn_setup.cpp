/* The stand-in for cuDNN's handle and descriptors. The real library's setters need no GPU, so each RNN and data
 * descriptor is given to them first. */
#include "config.h"

#ifdef HAVE_CUDNN

#include "rnn.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

using namespace sim;

/* Returns a function of the real cuDNN. */
static void *real_symbol(const char *name) {
    static void *library = dlopen("libcudnn.so.9", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    void *address = library ? dlsym(library, name) : nullptr;
    if (!address) {
        fprintf(stderr, "stand-in: the real cuDNN is needed: %s\n", dlerror());
        abort();
    }
    return address;
}

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_symbol(#name))

size_t cudnnGetVersion() {
    return REAL(cudnnGetVersion)();
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
    return REAL(cudnnGetErrorString)(status);
}

void cudnnGetLastErrorString(char *message, size_t max_size) {
    REAL(cudnnGetLastErrorString)(message, max_size);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    *handle = new cudnnContext{current_gpu(), nullptr};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    delete handle;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

#define DEFINE_CREATE_AND_DESTROY(kind)                                                                                \
    cudnnStatus_t cudnnCreate##kind##Descriptor(cudnn##kind##Descriptor_t *descriptor) {                               \
        *descriptor = new cudnn##kind##Struct();                                                                       \
        return CUDNN_STATUS_SUCCESS;                                                                                   \
    }                                                                                                                  \
    cudnnStatus_t cudnnDestroy##kind##Descriptor(cudnn##kind##Descriptor_t descriptor) {                               \
        delete descriptor;                                                                                             \
        return CUDNN_STATUS_SUCCESS;                                                                                   \
    }

DEFINE_CREATE_AND_DESTROY(Tensor)
DEFINE_CREATE_AND_DESTROY(Dropout)
DEFINE_CREATE_AND_DESTROY(RNN)
DEFINE_CREATE_AND_DESTROY(RNNData)

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc, cudnnHandle_t, float dropout, void *,
                                        size_t, unsigned long long) {
    dropoutDesc->is_set = true;
    return dropout == 0 ? CUDNN_STATUS_SUCCESS : broken("dropout is on");
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t dataType, int nbDims,
                                         const int dimA[], const int strideA[]) {
    if (nbDims != 3 || strideA[2] != 1 || strideA[1] != dimA[2] || strideA[0] != dimA[1] * dimA[2])
        return broken("a state is not packed and 3-D");

    *tensorDesc = {dataType, {dimA, dimA + 3}};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, int, cudnnDataType_t *dataType,
                                         int *nbDims, int dimA[], int strideA[]) {
    int stride = 1;
    for (int axis = 2; axis >= 0; axis--) {
        dimA[axis] = tensorDesc->dims[axis];
        strideA[axis] = stride;
        stride *= dimA[axis];
    }

    *dataType = tensorDesc->type;
    *nbDims = 3;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNAlgo_t algo, cudnnRNNMode_t cellMode,
                                       cudnnRNNBiasMode_t biasMode, cudnnDirectionMode_t dirMode,
                                       cudnnRNNInputMode_t inputMode, cudnnDataType_t dataType,
                                       cudnnDataType_t mathPrec, cudnnMathType_t mathType, int32_t inputSize,
                                       int32_t hiddenSize, int32_t projSize, int32_t numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc, uint32_t auxFlags) {
    static cudnnRNNDescriptor_t real_descriptor;
    cudnnStatus_t status = real_descriptor ? CUDNN_STATUS_SUCCESS : REAL(cudnnCreateRNNDescriptor)(&real_descriptor);
    if (!status)
        status = REAL(cudnnSetRNNDescriptor_v8)(real_descriptor, algo, cellMode, biasMode, dirMode, inputMode, dataType,
                                                mathPrec, mathType, inputSize, hiddenSize, projSize, numLayers, nullptr,
                                                auxFlags);
    if (status) return status;

    const bool is_plain_lstm = cellMode == CUDNN_LSTM && biasMode == CUDNN_RNN_DOUBLE_BIAS &&
                               dirMode == CUDNN_UNIDIRECTIONAL && inputMode == CUDNN_LINEAR_INPUT &&
                               projSize == hiddenSize && dropoutDesc->is_set;
    if (!is_plain_lstm || !(auxFlags & CUDNN_RNN_PADDED_IO_ENABLED))
        return broken("this is not a plain LSTM with padded input");

    const bool allows_tf32 = mathType != CUDNN_FMA_MATH;
    const bool tf32_is_asked_for = setting("SECANT_TF32", 0) != 0;
    if (dataType == CUDNN_DATA_FLOAT && allows_tf32 != tf32_is_asked_for)
        return broken("the math type does not say about TF32 what was asked for");

    *rnnDesc = {dataType, inputSize, hiddenSize, numLayers};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc, cudnnDataType_t dataType,
                                        cudnnRNNDataLayout_t layout, int maxSeqLength, int batchSize, int vectorSize,
                                        const int seqLengthArray[], void *paddingFill) {
    static cudnnRNNDataDescriptor_t real_descriptor;
    cudnnStatus_t status =
        real_descriptor ? CUDNN_STATUS_SUCCESS : REAL(cudnnCreateRNNDataDescriptor)(&real_descriptor);
    if (!status)
        status = REAL(cudnnSetRNNDataDescriptor)(real_descriptor, dataType, layout, maxSeqLength, batchSize, vectorSize,
                                                 seqLengthArray, paddingFill);
    if (status) return status;

    if (layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED || !paddingFill)
        return broken("the data is not [T,B,V] with a padding value");

    *rnnDataDesc = {dataType, maxSeqLength, batchSize, vectorSize, {seqLengthArray, seqLengthArray + batchSize}};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t, cudnnRNNDescriptor_t rnnDesc, size_t *weightSpaceSize) {
    *weightSpaceSize = rnnDesc->weight_bytes();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int32_t pseudoLayer,
                                      size_t weightSpaceSize, const void *weightSpace, int32_t linLayerID,
                                      cudnnTensorDescriptor_t mDesc, void **mAddr, cudnnTensorDescriptor_t bDesc,
                                      void **bAddr) {
    const cudnnRNNStruct &net = *rnnDesc;
    char *base = static_cast<char *>(const_cast<void *>(weightSpace));
    if (pseudoLayer >= net.layers || linLayerID >= MATRICES_PER_LAYER || weightSpaceSize < net.weight_bytes() ||
        !bytes_on(handle->gpu, base, weightSpaceSize))
        return broken("a query for weights that are not there");

    *mDesc = {net.type, {1, net.H, int(net.columns(pseudoLayer, linLayerID))}};
    *bDesc = {net.type, {1, net.H, 1}};
    *mAddr = base + net.matrix_offset(pseudoLayer, linLayerID);
    *bAddr = base + net.bias_offset(pseudoLayer, linLayerID);
    return CUDNN_STATUS_SUCCESS;
}

#endif
