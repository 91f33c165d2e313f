/* The stand-in for cuDNN's handle and descriptors. The real library's setters need no GPU, and judge each RNN and data
 * descriptor first. */
#include "config.h"

#ifdef HAVE_CUDNN

#include "rnn.h"

#include <cstdio>
#include <dlfcn.h>

using namespace sim;

static const cudnnStatus_t OK = CUDNN_STATUS_SUCCESS;

static void *real_symbol(const char *name) {
    static void *library = dlopen("libcudnn.so.9", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    void *address = library ? dlsym(library, name) : nullptr;
    if (!address) fprintf(stderr, "simulator: the real cuDNN is needed: %s\n", dlerror()), abort();
    return address;
}

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_symbol(#name))

cudnnStatus_t sim::broken(const char *rule) { return refuse(cudaSuccess, rule), CUDNN_STATUS_BAD_PARAM; }

size_t cudnnGetVersion() { return REAL(cudnnGetVersion)(); }
const char *cudnnGetErrorString(cudnnStatus_t status) { return REAL(cudnnGetErrorString)(status); }
void cudnnGetLastErrorString(char *message, size_t max_size) { REAL(cudnnGetLastErrorString)(message, max_size); }

struct cudnnDropoutStruct {
    bool is_set;
};

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) { return *handle = new cudnnContext{current, nullptr}, OK; }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return delete handle, OK; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) { return handle->stream = streamId, OK; }

#define DESCRIPTOR(kind)                                                                                               \
    cudnnStatus_t cudnnCreate##kind##Descriptor(cudnn##kind##Descriptor_t *made) {                                     \
        return *made = new cudnn##kind##Struct(), OK;                                                                  \
    }                                                                                                                  \
    cudnnStatus_t cudnnDestroy##kind##Descriptor(cudnn##kind##Descriptor_t made) { return delete made, OK; }

DESCRIPTOR(Tensor)
DESCRIPTOR(Dropout)
DESCRIPTOR(RNN)
DESCRIPTOR(RNNData)

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc, cudnnHandle_t, float dropout, void *,
                                        size_t, unsigned long long) {
    return dropoutDesc->is_set = true, dropout == 0 ? OK : broken("dropout is on");
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t dataType, int nbDims,
                                         const int dimA[], const int strideA[]) {
    if (nbDims != 3 || strideA[2] != 1 || strideA[1] != dimA[2] || strideA[0] != dimA[1] * dimA[2])
        return broken("a state is not packed and 3-D");
    return *tensorDesc = {dataType, {dimA, dimA + 3}}, OK;
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, int, cudnnDataType_t *dataType,
                                         int *nbDims, int dimA[], int strideA[]) {
    for (int k = 2, stride = 1; k >= 0; stride *= dimA[k--]) dimA[k] = tensorDesc->dims[k], strideA[k] = stride;
    return *dataType = tensorDesc->type, *nbDims = 3, OK;
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNAlgo_t algo, cudnnRNNMode_t cellMode,
                                       cudnnRNNBiasMode_t biasMode, cudnnDirectionMode_t dirMode,
                                       cudnnRNNInputMode_t inputMode, cudnnDataType_t dataType,
                                       cudnnDataType_t mathPrec, cudnnMathType_t mathType, int32_t inputSize,
                                       int32_t hiddenSize, int32_t projSize, int32_t numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc, uint32_t auxFlags) {
    static cudnnRNNDescriptor_t judge;
    cudnnStatus_t status = judge ? OK : REAL(cudnnCreateRNNDescriptor)(&judge);
    if (!status)
        status =
            REAL(cudnnSetRNNDescriptor_v8)(judge, algo, cellMode, biasMode, dirMode, inputMode, dataType, mathPrec,
                                           mathType, inputSize, hiddenSize, projSize, numLayers, nullptr, auxFlags);
    if (status) return status;
    if (cellMode != CUDNN_LSTM || biasMode != CUDNN_RNN_DOUBLE_BIAS || dirMode != CUDNN_UNIDIRECTIONAL ||
        inputMode != CUDNN_LINEAR_INPUT || projSize != hiddenSize || !dropoutDesc->is_set ||
        !(auxFlags & CUDNN_RNN_PADDED_IO_ENABLED))
        return broken("this is not a plain LSTM with padded input");
    if (dataType == CUDNN_DATA_FLOAT && (mathType != CUDNN_FMA_MATH) != (setting("SECANT_TF32", 0) != 0))
        return broken("the math type does not say about TF32 what was asked for");
    return *rnnDesc = {dataType, inputSize, hiddenSize, numLayers}, OK;
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc, cudnnDataType_t dataType,
                                        cudnnRNNDataLayout_t layout, int maxSeqLength, int batchSize, int vectorSize,
                                        const int seqLengthArray[], void *paddingFill) {
    static cudnnRNNDataDescriptor_t judge;
    cudnnStatus_t status = judge ? OK : REAL(cudnnCreateRNNDataDescriptor)(&judge);
    if (!status)
        status = REAL(cudnnSetRNNDataDescriptor)(judge, dataType, layout, maxSeqLength, batchSize, vectorSize,
                                                 seqLengthArray, paddingFill);
    if (status) return status;
    if (layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED || !paddingFill)
        return broken("the data is not [T,B,V] with a padding value");
    return *rnnDataDesc = {dataType, maxSeqLength, batchSize, vectorSize, {seqLengthArray, seqLengthArray + batchSize}},
           OK;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t, cudnnRNNDescriptor_t rnnDesc, size_t *weightSpaceSize) {
    return *weightSpaceSize = rnnDesc->weight_bytes(), OK;
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int32_t pseudoLayer,
                                      size_t weightSpaceSize, const void *weightSpace, int32_t linLayerID,
                                      cudnnTensorDescriptor_t mDesc, void **mAddr, cudnnTensorDescriptor_t bDesc,
                                      void **bAddr) {
    const cudnnRNNStruct &net = *rnnDesc;
    char *base = static_cast<char *>(const_cast<void *>(weightSpace));
    if (pseudoLayer >= net.layers || linLayerID > 7 || weightSpaceSize < net.weight_bytes() ||
        owner(base, weightSpaceSize) != handle->gpu)
        return broken("a query for weights that are not there");
    *mDesc = {net.type, {1, net.H, int(net.columns(pseudoLayer, linLayerID))}};
    *bDesc = {net.type, {1, net.H, 1}};
    *mAddr = base + net.matrix_at(pseudoLayer, linLayerID);
    *bAddr = base + net.bias_at(pseudoLayer, linLayerID);
    return OK;
}

#endif
