/* The stand-in for cuDNN's three RNN calls. As in cuDNN, each call hands on to the next
 * through the reserve space, which here holds, as doubles, the stage, a copy of x, and the weights' gradients. */
#include "config.h"

#ifdef HAVE_CUDNN

#include "rnn.h"

#include <cstring>
#include <stdexcept>

using namespace sim;

namespace {

enum { WORK_BYTES = 512, TENSOR_ALIGNMENT = 16 };

/* How far the calls on a reserve space have got. The numbers are ones that stale memory is unlikely to hold. */
enum stage { NO_STAGE = 0, AFTER_FORWARD = 101, AFTER_BACKWARD_DATA = 202 };

/* The arguments that all three calls have, as they were when the call was made. */
struct rnn_call {
    cudnnRNNStruct net;
    cudnnRNNDataStruct data;
    const int32_t *device_lengths = nullptr;
    size_t weight_bytes = 0;
    size_t work_bytes = 0;
    void *work = nullptr;
    size_t reserve_bytes = 0;
    void *reserve = nullptr;
    int gpu = current_gpu();

    /* Returns the host's pointer to some elements of a tensor. */
    char *on_host(const void *data, size_t first, size_t count) const {
        const size_t size = net.element_bytes();
        char *bytes = static_cast<char *>(bytes_on(gpu, data, (first + count) * size));
        if (!bytes) throw std::out_of_range("a tensor of cuDNN");
        return bytes + first * size;
    }

    secant_dtype dtype() const {
        switch (net.type) {
        case CUDNN_DATA_DOUBLE: return SECANT_F64;
        case CUDNN_DATA_FLOAT: return SECANT_F32;
        case CUDNN_DATA_HALF: return SECANT_F16;
        default: return SECANT_BF16;
        }
    }

    size_t state_elements() const {
        return size_t(data.B) * size_t(net.H);
    }

    size_t x_elements() const {
        return size_t(data.T) * size_t(data.B) * size_t(net.I);
    }

    size_t weight_elements() const {
        return net.weight_bytes() / net.element_bytes();
    }

    size_t needed_reserve_bytes() const {
        return (1 + x_elements() + weight_elements()) * sizeof(double);
    }

    double *saved_stage() const {
        return static_cast<double *>(bytes_on(gpu, reserve, reserve_bytes));
    }

    double *saved_x() const {
        return saved_stage() + 1;
    }

    double *saved_dweights() const {
        return saved_x() + x_elements();
    }

    std::vector<double> read(const void *from, size_t count, size_t first = 0) const {
        std::vector<double> values(count);
        sec_to_double(values.data(), on_host(from, first, count), dtype(), int64_t(count));
        return values;
    }

    void write(void *to, const std::vector<double> &values, size_t first = 0) const {
        sec_from_double(on_host(to, first, values.size()), dtype(), values.data(), int64_t(values.size()));
    }

    std::vector<double> read_state(const void *from, int layer) const {
        return read(from, state_elements(), layer * state_elements());
    }

    void write_state(void *to, int layer, const std::vector<double> &values) const {
        write(to, values, layer * state_elements());
    }

    /* Calls visit(tensor, index in it, index in the weight space) for all of a layer's weights and both its biases. */
    template <class F> void for_each_weight(int layer, F visit) const {
        const size_t H = size_t(net.H);
        for (int matrix = 0; matrix < MATRICES_PER_LAYER; matrix++) {
            const int tensor = matrix < GATES ? WEIGHT_IH : WEIGHT_HH;
            const size_t gate = size_t(matrix % GATES);
            const size_t count = H * net.columns(layer, matrix);
            const size_t first_weight = net.matrix_offset(layer, matrix) / net.element_bytes();
            const size_t first_bias = net.bias_offset(layer, matrix) / net.element_bytes();

            for (size_t i = 0; i < count; i++) visit(tensor, gate * count + i, first_weight + i);
            for (size_t i = 0; i < H; i++) visit(BIAS, gate * H + i, first_bias + i);
        }
    }

    /* Runs all the layers forward from the saved x. */
    std::vector<lstm_layer> run_forward(const void *hx, const void *cx, const void *weight_space) const {
        const std::vector<double> weights = read(weight_space, weight_elements());
        std::vector<lstm_layer> stack;

        for (int layer = 0; layer < net.layers; layer++) {
            stack.emplace_back(net.columns(layer, 0), size_t(net.H), data.lengths, dtype());
            std::vector<double> *value = stack[layer].value;
            value[X] = layer > 0 ? stack[layer - 1].value[Y] : std::vector<double>(saved_x(), saved_x() + x_elements());
            value[H0] = read_state(hx, layer);
            value[C0] = read_state(cx, layer);

            for_each_weight(layer,
                            [&](int tensor, size_t i, size_t in_space) { value[tensor][i] += weights[in_space]; });

            stack[layer].forward();
        }
        return stack;
    }

    /* Checks the rules that can be checked when the call is made. */
    cudnnStatus_t check_arguments(cudnnHandle_t handle, std::initializer_list<const void *> tensors) const {
        if (handle->gpu != gpu || gpu_of(handle->stream) != gpu) return broken("a cuDNN handle is used on another GPU");

        const bool spaces_suffice =
            weight_bytes >= net.weight_bytes() && work_bytes >= WORK_BYTES && reserve_bytes >= needed_reserve_bytes();
        const bool spaces_are_on_gpu =
            bytes_on(gpu, work, work_bytes) && saved_stage() && elements_on(gpu, device_lengths, data.lengths.size());
        if (!spaces_suffice || !spaces_are_on_gpu) return broken("a space for cuDNN is too small, or not on its GPU");

        for (const void *tensor : tensors)
            if (!bytes_on(gpu, tensor, 1) || uintptr_t(tensor) % TENSOR_ALIGNMENT != 0)
                return broken("a tensor for cuDNN is not aligned on its GPU");

        if (data.type != net.type || std::count(data.lengths.begin(), data.lengths.end(), 0))
            return broken("the data has another type than the net, or an empty sequence");
        return CUDNN_STATUS_SUCCESS;
    }

    /* Enqueues compute(), which needs the reserve space at one stage and takes it to another. As in cuDNN, the device's
     * copy of the lengths is read late, and the work space is left as rubbish. */
    template <class F>
    cudnnStatus_t submit(cudnnHandle_t handle, std::initializer_list<const void *> tensors, stage needed, stage reached,
                         F compute) const {
        const cudnnStatus_t status = check_arguments(handle, tensors);
        if (status != CUDNN_STATUS_SUCCESS) return status;

        const auto on_gpu = [=, call = *this]() -> const char * {
            const std::vector<int32_t> &lengths = call.data.lengths;
            if (needed != NO_STAGE && *call.saved_stage() != needed) return "calls cuDNN's functions out of order";
            if (!std::equal(lengths.begin(), lengths.end(), elements_on(call.gpu, call.device_lengths, lengths.size())))
                return "gives cuDNN other lengths on the GPU than on the host";

            try {
                compute();
            } catch (const std::out_of_range &) {
                return "gives cuDNN a tensor that is too small";
            }
            *call.saved_stage() = reached;
            memset(bytes_on(call.gpu, call.work, call.work_bytes), 0xff, call.work_bytes);
            return nullptr;
        };
        return enqueue({handle->stream}, on_gpu) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
    }
};

bool descriptors_agree(cudnnRNNDescriptor_t net, cudnnRNNDataDescriptor_t x, cudnnRNNDataDescriptor_t y,
                       cudnnTensorDescriptor_t state) {
    const bool sequences_agree = x->T == y->T && x->lengths == y->lengths && x->width == net->I && y->width == net->H;
    return sequences_agree && state->type == net->type && state->dims == std::vector<int>{net->layers, x->B, net->H};
}

} // namespace

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t rnnDesc, cudnnForwardMode_t fwdMode,
                                        cudnnRNNDataDescriptor_t xDesc, size_t *workSpaceSize,
                                        size_t *reserveSpaceSize) {
    const rnn_call call = {*rnnDesc, *xDesc};
    *workSpaceSize = WORK_BYTES;
    *reserveSpaceSize = fwdMode == CUDNN_FWD_MODE_TRAINING ? call.needed_reserve_bytes() : 0;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnForwardMode_t fwdMode,
                              const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t xDesc, const void *x,
                              cudnnRNNDataDescriptor_t yDesc, void *y, cudnnTensorDescriptor_t hDesc, const void *hx,
                              void *hy, cudnnTensorDescriptor_t cDesc, const void *cx, void *cy, size_t weightSpaceSize,
                              const void *weightSpace, size_t workSpaceSize, void *workSpace, size_t reserveSpaceSize,
                              void *reserveSpace) {
    if (fwdMode != CUDNN_FWD_MODE_TRAINING || !descriptors_agree(rnnDesc, xDesc, yDesc, hDesc) ||
        !descriptors_agree(rnnDesc, xDesc, yDesc, cDesc))
        return broken("the descriptors of forward disagree");

    const rnn_call call = {*rnnDesc,      *xDesc,    devSeqLengths,    weightSpaceSize,
                           workSpaceSize, workSpace, reserveSpaceSize, reserveSpace};
    return call.submit(handle, {x, y, hx, hy, cx, cy, weightSpace}, NO_STAGE, AFTER_FORWARD, [=] {
        sec_to_double(call.saved_x(), call.on_host(x, 0, call.x_elements()), call.dtype(), int64_t(call.x_elements()));
        const std::vector<lstm_layer> stack = call.run_forward(hx, cx, weightSpace);

        call.write(y, stack.back().value[Y]);
        for (int layer = 0; layer < call.net.layers; layer++) {
            call.write_state(hy, layer, stack[layer].value[HN]);
            call.write_state(cy, layer, stack[layer].value[CN]);
        }
    });
}

cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, const int32_t devSeqLengths[],
                                      cudnnRNNDataDescriptor_t yDesc, const void *y, const void *dy,
                                      cudnnRNNDataDescriptor_t xDesc, void *dx, cudnnTensorDescriptor_t hDesc,
                                      const void *hx, const void *dhy, void *dhx, cudnnTensorDescriptor_t cDesc,
                                      const void *cx, const void *dcy, void *dcx, size_t weightSpaceSize,
                                      const void *weightSpace, size_t workSpaceSize, void *workSpace,
                                      size_t reserveSpaceSize, void *reserveSpace) {
    if (!descriptors_agree(rnnDesc, xDesc, yDesc, hDesc) || !descriptors_agree(rnnDesc, xDesc, yDesc, cDesc))
        return broken("the descriptors of backward disagree");

    const rnn_call call = {*rnnDesc,      *xDesc,    devSeqLengths,    weightSpaceSize,
                           workSpaceSize, workSpace, reserveSpaceSize, reserveSpace};
    const auto compute = [=] {
        std::vector<lstm_layer> stack = call.run_forward(hx, cx, weightSpace);
        double *dweights = call.saved_dweights();
        std::fill(dweights, dweights + call.weight_elements(), 0);

        for (int layer = call.net.layers - 1; layer >= 0; layer--) {
            std::vector<double> *gradient = stack[layer].gradient;
            const bool is_top = layer == call.net.layers - 1;
            gradient[Y] = is_top ? call.read(dy, stack[layer].value[Y].size()) : stack[layer + 1].gradient[X];
            gradient[HN] = call.read_state(dhy, layer);
            gradient[CN] = call.read_state(dcy, layer);

            stack[layer].backward();

            call.write_state(dhx, layer, gradient[H0]);
            call.write_state(dcx, layer, gradient[C0]);
            call.for_each_weight(
                layer, [&](int tensor, size_t i, size_t in_space) { dweights[in_space] = gradient[tensor][i]; });
        }
        call.write(dx, stack[0].gradient[X]);
    };
    return call.submit(handle, {y, dy, dx, hx, dhy, dhx, cx, dcy, dcx, weightSpace}, AFTER_FORWARD, AFTER_BACKWARD_DATA,
                       compute);
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnWgradMode_t addGrad,
                                         const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t xDesc, const void *x,
                                         cudnnTensorDescriptor_t hDesc, const void *hx, cudnnRNNDataDescriptor_t yDesc,
                                         const void *y, size_t weightSpaceSize, void *dweightSpace,
                                         size_t workSpaceSize, void *workSpace, size_t reserveSpaceSize,
                                         void *reserveSpace) {
    if (addGrad != CUDNN_WGRAD_MODE_ADD) return CUDNN_STATUS_NOT_SUPPORTED;
    if (!descriptors_agree(rnnDesc, xDesc, yDesc, hDesc)) return broken("the descriptors of backward disagree");

    const rnn_call call = {*rnnDesc,      *xDesc,    devSeqLengths,    weightSpaceSize,
                           workSpaceSize, workSpace, reserveSpaceSize, reserveSpace};
    return call.submit(handle, {x, hx, y, dweightSpace}, AFTER_BACKWARD_DATA, NO_STAGE, [=] {
        std::vector<double> sum = call.read(dweightSpace, call.weight_elements());
        for (size_t i = 0; i < sum.size(); i++) sum[i] += call.saved_dweights()[i];
        call.write(dweightSpace, sum);
    });
}

#endif
