/* The stand-in for cuDNN's three RNN calls, through the float64 reference. As in cuDNN, each call hands on to the next
 * through the reserve space, which here holds the stage, a copy of x, and the weights' gradients. */
#include "config.h"

#ifdef HAVE_CUDNN

#include "rnn.h"

#include <algorithm>

extern "C" {
#include "ops/op.h"
}

using namespace sim;

namespace {

enum { WORK_BYTES = 512, AFTER_FORWARD = 101, AFTER_DATA = 202 };

/* One layer's call of the reference: six inputs, the lengths, then three outputs. */
struct layer {
    std::vector<double> value[10], gradient[10];
    std::vector<char> workspace;

    void run(const cudnnRNNStruct &net, const cudnnRNNDataStruct &data, bool backward) {
        const secant_kernel *op = sec_op_named("lstm_lengths", SECANT_F64);
        const int64_t T = data.T, B = data.B, H = net.H, I = int64_t(value[0].size()) / (T * B);
        const std::vector<int64_t> shapes[] = {{T, B, I}, {B, H}, {B, H},    {4 * H, I}, {4 * H, H},
                                               {4 * H},   {B},    {T, B, H}, {B, H},     {B, H}};
        secant_tensor in[10], din[10];
        for (int k = 0; k < 10; k++) {
            in[k] = din[k] = sec_tensor(nullptr, SECANT_F64, int(shapes[k].size()), shapes[k].data());
            value[k].resize(size_t(secant_count(&in[k]))), gradient[k].resize(value[k].size());
            in[k].data = value[k].data(), din[k].data = gradient[k].data();
        }
        in[6].data = const_cast<int32_t *>(data.lengths.data());
        secant_call call = {sizeof call, in, in + 7,  din + 7, din, nullptr, nullptr, 7,
                            3,           0,  nullptr, nullptr, 0,   nullptr, nullptr};
        workspace.resize(op->workspace(&call));
        call.workspace = workspace.data();
        (backward ? op->backward : op->forward)(&call);
    }
};

/* A call as it was when it was enqueued. */
struct job {
    cudnnRNNStruct net;
    cudnnRNNDataStruct data;
    const int32_t *lengths;
    double *reserve;

    secant_dtype dtype() const {
        return net.item() == 8               ? SECANT_F64
               : net.item() == 4             ? SECANT_F32
               : net.type == CUDNN_DATA_HALF ? SECANT_F16
                                             : SECANT_BF16;
    }
    size_t state() const { return size_t(data.B) * size_t(net.H); }
    size_t inputs() const { return size_t(data.T) * size_t(data.B) * size_t(net.I); }
    size_t weights() const { return net.weight_bytes() / net.item(); }
    size_t reserve_bytes() const { return (1 + inputs() + weights()) * sizeof(double); }

    std::vector<double> read(const void *from, size_t count, size_t first = 0) const {
        std::vector<double> values(count);
        sec_to_double(values.data(), static_cast<const char *>(from) + first * net.item(), dtype(), int64_t(count));
        return values;
    }
    void write(void *to, const std::vector<double> &values, size_t first = 0) const {
        sec_from_double(static_cast<char *>(to) + first * net.item(), dtype(), values.data(), int64_t(values.size()));
    }

    /* f(element of the layer's input k, element of the weight space) for all of a layer's weights and both biases. */
    template <class F> void each_weight(int l, F f) const {
        for (int id = 0; id < 8; id++) {
            const size_t H = size_t(net.H), size = H * net.columns(l, id);
            for (size_t i = 0; i < size; i++) f(3 + id / 4, id % 4 * size + i, net.matrix_at(l, id) / net.item() + i);
            for (size_t i = 0; i < H; i++) f(5, id % 4 * H + i, net.bias_at(l, id) / net.item() + i);
        }
    }

    std::vector<layer> forward(const void *hx, const void *cx, const void *space) const {
        const std::vector<double> all = read(space, weights());
        std::vector<layer> stack(size_t(net.layers));
        for (int l = 0; l < net.layers; l++) {
            std::vector<double> *v = stack[l].value;
            v[0] = l ? stack[l - 1].value[7] : std::vector<double>(reserve + 1, reserve + 1 + inputs());
            v[1] = read(hx, state(), l * state()), v[2] = read(cx, state(), l * state());
            for (int k = 3; k < 6; k++)
                v[k].assign(4 * size_t(net.H) * (k == 5 ? 1 : net.columns(l, k == 3 ? 0 : 4)), 0);
            each_weight(l, [&](int k, size_t i, size_t at) { v[k][i] += all[at]; });
            stack[l].run(net, data, false);
        }
        return stack;
    }

    /* The workspace is scratch, and the device's copy of the lengths is read late. */
    template <class F>
    cudnnStatus_t submit(cudnnHandle_t handle, size_t space_bytes, size_t work_bytes, void *work, size_t given_bytes,
                         std::initializer_list<const void *> pointers, int needed, int reached, F f) const {
        if (handle->gpu != current || gpu_of(handle->stream) != current)
            return broken("a cuDNN handle is used on another GPU");
        if (space_bytes < net.weight_bytes() || work_bytes < WORK_BYTES || given_bytes < reserve_bytes() ||
            owner(work, work_bytes) != current || owner(reserve, given_bytes) != current || owner(lengths) != current)
            return broken("a space for cuDNN is too small, or not on its GPU");
        for (const void *pointer : pointers)
            if (owner(pointer) != current || uintptr_t(pointer) % 16)
                return broken("a tensor for cuDNN is not aligned on its GPU");
        if (data.type != net.type || std::count(data.lengths.begin(), data.lengths.end(), 0))
            return broken("the data has another type than the net, or an empty sequence");
        const auto late = [=, self = *this] {
            if ((needed && self.reserve[0] != needed) ||
                !std::equal(self.data.lengths.begin(), self.data.lengths.end(), self.lengths))
                return void(sticky = refuse(cudaErrorLaunchFailure,
                                            "cuDNN's calls are out of order, or the lengths on the GPU differ"));
            f(self);
            self.reserve[0] = reached;
            memset(work, 0xff, work_bytes);
        };
        return enqueue(handle->stream, 1U << current, late) ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
    }
};

bool agree(cudnnRNNDescriptor_t net, cudnnRNNDataDescriptor_t x, cudnnRNNDataDescriptor_t y,
           cudnnTensorDescriptor_t h) {
    return x->T == y->T && x->lengths == y->lengths && x->width == net->I && y->width == net->H &&
           h->type == net->type && h->dims == std::vector<int>{net->layers, x->B, net->H};
}

} // namespace

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t rnnDesc, cudnnForwardMode_t fwdMode,
                                        cudnnRNNDataDescriptor_t xDesc, size_t *workSpaceSize,
                                        size_t *reserveSpaceSize) {
    *workSpaceSize = WORK_BYTES;
    *reserveSpaceSize =
        fwdMode == CUDNN_FWD_MODE_TRAINING ? job{*rnnDesc, *xDesc, nullptr, nullptr}.reserve_bytes() : 0;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnForwardMode_t fwdMode,
                              const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t xDesc, const void *x,
                              cudnnRNNDataDescriptor_t yDesc, void *y, cudnnTensorDescriptor_t hDesc, const void *hx,
                              void *hy, cudnnTensorDescriptor_t cDesc, const void *cx, void *cy, size_t weightSpaceSize,
                              const void *weightSpace, size_t workSpaceSize, void *workSpace, size_t reserveSpaceSize,
                              void *reserveSpace) {
    if (fwdMode != CUDNN_FWD_MODE_TRAINING || !agree(rnnDesc, xDesc, yDesc, hDesc) ||
        !agree(rnnDesc, xDesc, yDesc, cDesc))
        return broken("the descriptors of forward disagree");
    return job{*rnnDesc, *xDesc, devSeqLengths, static_cast<double *>(reserveSpace)}.submit(
        handle, weightSpaceSize, workSpaceSize, workSpace, reserveSpaceSize, {x, y, hx, hy, cx, cy, weightSpace}, 0,
        AFTER_FORWARD, [=](const job &j) {
            sec_to_double(j.reserve + 1, x, j.dtype(), int64_t(j.inputs()));
            const std::vector<layer> stack = j.forward(hx, cx, weightSpace);
            j.write(y, stack.back().value[7]);
            for (size_t l = 0; l < stack.size(); l++)
                j.write(hy, stack[l].value[8], l * j.state()), j.write(cy, stack[l].value[9], l * j.state());
        });
}

cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, const int32_t devSeqLengths[],
                                      cudnnRNNDataDescriptor_t yDesc, const void *y, const void *dy,
                                      cudnnRNNDataDescriptor_t xDesc, void *dx, cudnnTensorDescriptor_t hDesc,
                                      const void *hx, const void *dhy, void *dhx, cudnnTensorDescriptor_t cDesc,
                                      const void *cx, const void *dcy, void *dcx, size_t weightSpaceSize,
                                      const void *weightSpace, size_t workSpaceSize, void *workSpace,
                                      size_t reserveSpaceSize, void *reserveSpace) {
    if (!agree(rnnDesc, xDesc, yDesc, hDesc) || !agree(rnnDesc, xDesc, yDesc, cDesc))
        return broken("the descriptors of backward disagree");
    return job{*rnnDesc, *xDesc, devSeqLengths, static_cast<double *>(reserveSpace)}.submit(
        handle, weightSpaceSize, workSpaceSize, workSpace, reserveSpaceSize,
        {y, dy, dx, hx, dhy, dhx, cx, dcy, dcx, weightSpace}, AFTER_FORWARD, AFTER_DATA, [=](const job &j) {
            std::vector<layer> stack = j.forward(hx, cx, weightSpace);
            double *kept = j.reserve + 1 + j.inputs();
            std::fill(kept, kept + j.weights(), 0);
            for (int l = j.net.layers - 1; l >= 0; l--) {
                std::vector<double> *g = stack[l].gradient;
                g[7] = l + 1 < j.net.layers ? stack[l + 1].gradient[0] : j.read(dy, g[7].size());
                g[8] = j.read(dhy, j.state(), l * j.state()), g[9] = j.read(dcy, j.state(), l * j.state());
                stack[l].run(j.net, j.data, true);
                j.write(dhx, g[1], l * j.state()), j.write(dcx, g[2], l * j.state());
                j.each_weight(l, [&](int k, size_t i, size_t at) { kept[at] = g[k][i]; });
            }
            j.write(dx, stack[0].gradient[0]);
        });
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnWgradMode_t addGrad,
                                         const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t xDesc, const void *x,
                                         cudnnTensorDescriptor_t hDesc, const void *hx, cudnnRNNDataDescriptor_t yDesc,
                                         const void *y, size_t weightSpaceSize, void *dweightSpace,
                                         size_t workSpaceSize, void *workSpace, size_t reserveSpaceSize,
                                         void *reserveSpace) {
    if (addGrad != CUDNN_WGRAD_MODE_ADD) return CUDNN_STATUS_NOT_SUPPORTED;
    if (!agree(rnnDesc, xDesc, yDesc, hDesc)) return broken("the descriptors of backward disagree");
    return job{*rnnDesc, *xDesc, devSeqLengths, static_cast<double *>(reserveSpace)}.submit(
        handle, weightSpaceSize, workSpaceSize, workSpace, reserveSpaceSize, {x, hx, y, dweightSpace}, AFTER_DATA, 0,
        [=](const job &j) {
            std::vector<double> sum = j.read(dweightSpace, j.weights());
            for (size_t i = 0; i < sum.size(); i++) sum[i] += j.reserve[1 + j.inputs() + i];
            j.write(dweightSpace, sum);
        });
}

#endif
