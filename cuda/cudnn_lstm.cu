/* The LSTM through cuDNN's RNN API. cuDNN wants the weights in one buffer of its own layout and the layers' states in
 * one tensor. It neither runs backwards in time nor takes an empty sequence, so such inputs are rearranged for it. */
#include "config.h"
#include "cuda/kernels.h"

#ifdef HAVE_CUDNN

#include "cuda/cudnn_api.h"
#include "cuda/launch.h"

namespace gpu {
namespace {

enum { MOST_STEPS = 65535 };

struct library_handle : attachment {
    owned<cudnnHandle_t> handle{cudnn().cudnnCreate, cudnn().cudnnDestroy};
};

struct tensor_descriptor : owned<cudnnTensorDescriptor_t> {
    tensor_descriptor() : owned(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor) {}
};

struct data_descriptor : owned<cudnnRNNDataDescriptor_t> {
    data_descriptor() : owned(cudnn().cudnnCreateRNNDataDescriptor, cudnn().cudnnDestroyRNNDataDescriptor) {}
};

/* Some bytes of input k, and where cuDNN keeps them. */
struct piece {
    int k;
    size_t offset, bytes;
    char *place;
};

/* Rows of `units` 16-bit units, whatever the dtype: sequences[T,B] with the padding cleared, and each one turned round
 * if `reverse` is set. Doing it twice gives the first order back. */
void arrange(cudaStream_t stream, const lstm_shape &shape, const int32_t *lengths, int64_t units, const void *from,
             void *to) {
    const int64_t T = shape.T, B = shape.B;
    const bool reverse = shape.reverse;
    const uint16_t *source = static_cast<const uint16_t *>(from);
    uint16_t *target = static_cast<uint16_t *>(to);
    each(stream, T * B * units, [=] __device__(int64_t i) {
        const int64_t t = i / units / B, b = i / units % B, length = lengths ? lengths[b] : T;
        target[i] = t < length ? source[((reverse ? length - 1 - t : t) * B + b) * units + i % units] : 0;
    });
}

/* Gives the empty sequences among B the rows of `from`, or zeros if there is none. */
void patch_empty(cudaStream_t stream, const int32_t *lengths, int64_t B, int64_t units, const void *from, void *to) {
    const uint16_t *source = static_cast<const uint16_t *>(from);
    uint16_t *target = static_cast<uint16_t *>(to);
    each(stream, B * units, [=] __device__(int64_t i) {
        if (lengths[i / units] < 1) target[i] = source ? source[i] : 0;
    });
}

struct rnn : lstm_shape {
    cudnnHandle_t handle;
    cudnnDataType_t type;
    int64_t item;
    owned<cudnnDropoutDescriptor_t> dropout{cudnn().cudnnCreateDropoutDescriptor,
                                            cudnn().cudnnDestroyDropoutDescriptor};
    owned<cudnnRNNDescriptor_t> net{cudnn().cudnnCreateRNNDescriptor, cudnn().cudnnDestroyRNNDescriptor};
    data_descriptor x_data, y_data;
    tensor_descriptor state;
    std::vector<int32_t> lengths; /* as cuDNN sees them: at least 1 */
    double zero = 0;              /* in every dtype, for the padding */
    size_t weight_bytes = 0, work_bytes = 0, reserve_bytes = 0;
    std::vector<piece> pieces[2]; /* of the weights and of their gradients */
    const void *mapped[2] = {};   /* the buffers that those were found in */

    explicit rnn(const secant_call *c) : lstm_shape(c) {
        const secant_dtype dtype = c->in[0].dtype;
        const int64_t widest = SEC_MAX(4 * H, I);
        if (T > MOST_STEPS) fail(SEC_UNSUPPORTED, "cuDNN takes at most %d steps", MOST_STEPS);
        if (double(widest) * double(SEC_MAX(T * B, H)) > INT32_MAX)
            fail(SEC_UNSUPPORTED, "cuDNN takes no tensor of 2^31 elements");
        handle = static_cast<library_handle &>(*context_of(c).handle).handle;
        type = dtype == SECANT_F64   ? CUDNN_DATA_DOUBLE
               : dtype == SECANT_F32 ? CUDNN_DATA_FLOAT
               : dtype == SECANT_F16 ? CUDNN_DATA_HALF
                                     : CUDNN_DATA_BFLOAT16;
        item = dtype == SECANT_F64 ? 8 : dtype == SECANT_F32 ? 4 : 2;
        /* The default math would allow TF32. */
        const cudnnMathType_t math = item == 8                         ? CUDNN_DEFAULT_MATH
                                     : item == 2 || context_of(c).tf32 ? CUDNN_TENSOR_OP_MATH
                                                                       : CUDNN_FMA_MATH;
        const int dims[] = {layers, int(B), int(H)}, strides[] = {int(B * H), int(H), 1};
        CHECK(cudnn().cudnnSetStream(handle, stream_of(c)));
        CHECK(cudnn().cudnnSetDropoutDescriptor(dropout, handle, 0, nullptr, 0, 0));
        CHECK(cudnn().cudnnSetRNNDescriptor_v8(net, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS,
                                               CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, type,
                                               item == 8 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT, math, int(I), int(H),
                                               int(H), layers, dropout, CUDNN_RNN_PADDED_IO_ENABLED));
        CHECK(cudnn().cudnnSetTensorNdDescriptor(state, type, 3, dims, strides));
        CHECK(cudnn().cudnnGetRNNWeightSpaceSize(handle, net, &weight_bytes));
        /* cuDNN may take another path, with other sizes, once the lengths differ, so those get room to spare. */
        lengths.assign(size_t(B), int32_t(T));
        for (int round = 0; round <= has_lengths; round++, lengths.back() = has_lengths ? 1 : int32_t(T)) {
            const auto [work, reserve] = describe_data();
            work_bytes = SEC_MAX(work_bytes, work << has_lengths),
            reserve_bytes = SEC_MAX(reserve_bytes, reserve << has_lengths);
        }
    }

    /* Gives the sizes of the work and reserve spaces at the present lengths. */
    std::pair<size_t, size_t> describe_data() {
        size_t work, reserve;
        for (const data_descriptor *d : {&x_data, &y_data})
            CHECK(cudnn().cudnnSetRNNDataDescriptor(*d, type, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, int(T), int(B),
                                                    int(d == &x_data ? I : H), lengths.data(), &zero));
        CHECK(cudnn().cudnnGetRNNTempSpaceSizes(handle, net, CUDNN_FWD_MODE_TRAINING, x_data, &work, &reserve));
        return {work, reserve};
    }

    /* cuDNN needs the lengths on the host, so this waits for the stream. */
    void take_lengths(const secant_call *c) {
        copy(stream_of(c), lengths.data(), c->in[6].data, lengths.size() * sizeof(int32_t));
        CHECK(cudaStreamSynchronize(stream_of(c)));
        for (int32_t &length : lengths) length = SEC_MAX(length, 1);
        const auto [work, reserve] = describe_data();
        if (work > work_bytes || reserve > reserve_bytes)
            fail(SEC_UNSUPPORTED, "cuDNN wants more memory at these lengths than at full ones");
    }

    void add_piece(std::vector<piece> &list, int k, int gate, int64_t count, cudnnTensorDescriptor_t descriptor,
                   void *place) const {
        cudnnDataType_t found;
        int rank = 0, dims[3] = {}, strides[3];
        if (place) CHECK(cudnn().cudnnGetTensorNdDescriptor(descriptor, 3, &found, &rank, dims, strides));
        if (rank != 3 || dims[0] != 1 || dims[1] != H || int64_t(dims[1]) * dims[2] != count || found != type)
            fail(SEC_FAILED, "cuDNN keeps a gate's weights in a shape that Secant does not know");
        const piece next = {k, size_t(gate * count * item), size_t(count * item), static_cast<char *>(place)};
        for (piece &p : list)
            if (p.k == k && p.offset + p.bytes == next.offset && p.place + p.bytes == next.place)
                return void(p.bytes += next.bytes);
        list.push_back(next);
    }

    /* Of cuDNN's two biases the second stays zero, and its gradient, which equals the first's, is not read. */
    const std::vector<piece> &map(bool gradient, const void *buffer) {
        std::vector<piece> &list = pieces[gradient];
        if (mapped[gradient] == buffer) return list;
        const tensor_descriptor matrix, bias;
        list.clear();
        for (int l = 0; l < layers; l++)
            for (int id = 0; id < 8; id++) {
                void *matrix_place = nullptr, *bias_place = nullptr;
                CHECK(cudnn().cudnnGetRNNWeightParams(handle, net, l, weight_bytes, buffer, id, matrix, &matrix_place,
                                                      bias, &bias_place));
                add_piece(list, input_at(l, id < 4 ? WEIGHT_IH : WEIGHT_HH), id % 4, H * (id < 4 ? width(l) : H),
                          matrix, matrix_place);
                if (id < 4) add_piece(list, input_at(l, BIAS), id, H, bias, bias_place);
            }
        mapped[gradient] = buffer;
        return list;
    }
};

/* One call, with its workspace cut up. Each pair is h and c, [layers,B,H]. */
struct pass {
    const secant_call *c;
    rnn &r;
    cudaStream_t stream;
    const int32_t *lengths;
    bool is_arranged;
    size_t state_bytes, bytes;
    char *weights = nullptr, *dweights = nullptr, *work, *reserve, *first[2], *last[2], *dfirst[2], *dlast[2];
    void *x, *y, *dx, *dy;
    int32_t *seen_lengths;

    explicit pass(const secant_call *call)
        : c(call), r(*static_cast<rnn *>(call->state)), stream(stream_of(call)),
          lengths(r.has_lengths ? data<int32_t>(call->in[6]) : nullptr), is_arranged(r.has_lengths || r.reverse),
          state_bytes(size_t(r.B * r.H * r.item)) {
        carver memory(c);
        for (char **buffer : {&weights, &dweights}) *buffer = memory.take<char>(int64_t(r.weight_bytes));
        work = memory.take<char>(int64_t(r.work_bytes));
        reserve = memory.take<char>(int64_t(r.reserve_bytes));
        for (char **pair : {first, last, dfirst, dlast})
            for (int part : {H0, C0}) pair[part] = memory.take<char>(r.layers * int64_t(state_bytes));
        const auto sequences = [&](const secant_tensor &own) -> void * {
            return is_arranged ? memory.take<char>(secant_count(&own) * r.item) : own.data;
        };
        x = sequences(c->in[0]), dx = sequences(c->din[0]), y = sequences(c->out[0]), dy = sequences(c->dout[0]);
        seen_lengths = memory.take<int32_t>(r.B);
        bytes = memory.bytes;
    }

    void rearrange(const void *from, void *to, int64_t width) const {
        if (is_arranged) arrange(stream, r, lengths, width * r.item / 2, from, to);
    }

    /* cuDNN leaves padding unwritten, and may later multiply it by zero. */
    void clear_padding() const {
        clear(stream, reserve, r.reserve_bytes);
        clear(stream, y, size_t(r.T) * state_bytes);
        clear(stream, dx, size_t(r.T * r.B * r.I * r.item));
    }

    /* Copies a state, where an empty sequence gets `for_empty`: cuDNN ran one step for it, which must not count. */
    void move_state(void *to, const void *from, const void *for_empty) const {
        copy(stream, to, from, state_bytes);
        if (lengths && from != for_empty) patch_empty(stream, lengths, r.B, r.H * r.item / 2, for_empty, to);
    }

    template <class F> void each_state(const F &f) const {
        for (int l = 0; l < r.layers; l++)
            for (int part : {H0, C0}) f(part, l * state_bytes, input_at(l, part), output_at(l, part));
    }
};

void forward(const secant_call *c) {
    const pass p(c);
    rnn &r = p.r;
    const int32_t *lengths = p.lengths, T = int32_t(r.T);
    int32_t *seen = p.seen_lengths;
    if (lengths) r.take_lengths(c);
    each(p.stream, r.B, [=] __device__(int64_t b) { seen[b] = lengths ? SEC_MAX(lengths[b], 1) : T; });
    clear(p.stream, p.weights, r.weight_bytes);
    if (lengths) p.clear_padding();
    for (const piece &w : r.map(false, p.weights)) copy(p.stream, w.place, data<char>(c->in[w.k]) + w.offset, w.bytes);
    p.each_state(
        [&](int part, size_t at, int in, int) { p.move_state(p.first[part] + at, c->in[in].data, c->in[in].data); });
    p.rearrange(c->in[0].data, p.x, r.I);
    CHECK(cudnn().cudnnRNNForward(r.handle, r.net, CUDNN_FWD_MODE_TRAINING, seen, r.x_data, p.x, r.y_data, p.y, r.state,
                                  p.first[H0], p.last[H0], r.state, p.first[C0], p.last[C0], r.weight_bytes, p.weights,
                                  r.work_bytes, p.work, r.reserve_bytes, p.reserve));
    p.rearrange(p.y, c->out[0].data, r.H);
    p.each_state([&](int part, size_t at, int in, int out) {
        p.move_state(c->out[out].data, p.last[part] + at, c->in[in].data);
    });
}

/* The weights' gradient depends on what the data's left in the reserve space, and can only be added. */
void backward(const secant_call *c) {
    const pass p(c);
    rnn &r = p.r;
    p.rearrange(c->dout[0].data, p.dy, r.H);
    p.each_state(
        [&](int part, size_t at, int, int out) { p.move_state(p.dlast[part] + at, c->dout[out].data, nullptr); });
    CHECK(cudnn().cudnnRNNBackwardData_v8(r.handle, r.net, p.seen_lengths, r.y_data, p.y, p.dy, r.x_data, p.dx, r.state,
                                          p.first[H0], p.dlast[H0], p.dfirst[H0], r.state, p.first[C0], p.dlast[C0],
                                          p.dfirst[C0], r.weight_bytes, p.weights, r.work_bytes, p.work,
                                          r.reserve_bytes, p.reserve));
    clear(p.stream, p.dweights, r.weight_bytes);
    CHECK(cudnn().cudnnRNNBackwardWeights_v8(r.handle, r.net, CUDNN_WGRAD_MODE_ADD, p.seen_lengths, r.x_data, p.x,
                                             r.state, p.first[H0], r.y_data, p.y, r.weight_bytes, p.dweights,
                                             r.work_bytes, p.work, r.reserve_bytes, p.reserve));
    for (const piece &w : r.map(true, p.dweights)) copy(p.stream, data<char>(c->din[w.k]) + w.offset, w.place, w.bytes);
    p.rearrange(p.dx, c->din[0].data, r.I);
    p.each_state([&](int part, size_t at, int in, int out) {
        p.move_state(c->din[in].data, p.dfirst[part] + at, c->dout[out].data);
    });
}

} // namespace

std::string open_cudnn(context &gpu) {
    try {
        cudnn();
    } catch (const failure &f) {
        fail(SEC_ABSENT, "device %s is absent: %s", gpu.device->name, f.message.c_str());
    }
    const size_t version = cudnn().cudnnGetVersion();
    gpu.handle = std::make_shared<library_handle>();
    return "cuDNN " + std::to_string(version / 10000) + "." + std::to_string(version % 10000 / 100);
}

void list_cudnn(kernel_list &list) {
    for (secant_dtype dtype : {SECANT_F32, SECANT_F64, SECANT_F16, SECANT_BF16})
        for (const char *op : LSTM_OPS) {
            secant_kernel &kernel = add(list, op, dtype, entry<forward>, entry<backward>);
            kernel.flags = SECANT_TF32;
            kernel.workspace = [](const secant_call *c) { return pass(c).bytes; };
            keep_state<rnn>(kernel);
        }
}

} // namespace gpu

#else

std::string gpu::open_cudnn(context &gpu) {
    fail(SEC_ABSENT, "device %s is absent: Secant was built without cuDNN", gpu.device->name);
}

void gpu::list_cudnn(kernel_list &) {}

#endif
