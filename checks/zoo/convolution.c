/* Convolutions in one and two axes, which gather each output from its window. */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    conv1d_direct,
    conv2d_direct,

    /* Faulty */
    conv1d_flips_filter,
    conv1d_pads_with_edge,     /* repeats the first and the last element */
    conv2d_first_group_only,   /* every group reads the first channels */
    conv2d_backward_undilated, /* backward ignores the dilation */
    conv2d_dbias_of_one_image
} convolution_variant;

typedef struct {
    const secant_call *call;
    convolution_variant variant;
    int64_t stride;
    int64_t pad;
    int64_t dilation;
    int64_t groups;
    int64_t taps;     /* of one output channel's filters */
    int64_t *sources; /* for one element of y: the element of x under each tap, or -1 for padding */
} convolution;

static size_t workspace_size(const secant_call *call) {
    return (size_t)call->in[1].stride[0] * sizeof(int64_t);
}

static convolution describe(const secant_call *call) {
    return (convolution){
        .call = call,
        .variant = variant_of(call),
        .stride = whole_attr(call, "stride"),
        .pad = whole_attr(call, "pad"),
        .dilation = whole_attr(call, "dilation"),
        .groups = whole_attr(call, "groups"),
        .taps = call->in[1].stride[0],
        .sources = call->workspace,
    };
}

static int64_t channel_of(const secant_tensor *y, int64_t i) {
    return i / y->stride[1] % y->shape[1];
}

static int64_t column_of(const convolution *conv, int64_t left, int64_t s) {
    const int64_t last_column = width_of(&conv->call->in[0]) - 1;
    const int64_t tap = conv->variant == conv1d_flips_filter ? width_of(&conv->call->in[1]) - 1 - s : s;
    const int64_t column = left + tap * conv->dilation;
    if (column >= 0 && column <= last_column) return column;
    if (conv->variant != conv1d_pads_with_edge) return -1;
    return column < 0 ? 0 : last_column;
}

static void find_sources(const convolution *conv, int64_t i) {
    const secant_tensor *x = &conv->call->in[0];
    const secant_tensor *weight = &conv->call->in[1];
    const secant_tensor *y = &conv->call->out[0];

    const int64_t left = i % width_of(y) * conv->stride - conv->pad;
    const int64_t top = x->rank == 4 ? i / width_of(y) % height_of(y) * conv->stride - conv->pad : 0;
    const int64_t group = conv->variant == conv2d_first_group_only ? 0 : channel_of(y, i) * conv->groups / y->shape[1];
    const int64_t first = i / y->stride[0] * x->stride[0] + group * weight->shape[1] * x->stride[1];

    int64_t *source = conv->sources;
    for (int64_t c = 0; c < weight->shape[1]; c++) {
        for (int64_t r = 0; r < height_of(weight); r++) {
            for (int64_t s = 0; s < width_of(weight); s++) {
                const int64_t row = top + r * conv->dilation;
                const int64_t column = column_of(conv, left, s);
                const bool is_padding = row < 0 || row >= height_of(x) || column < 0;
                *source++ = is_padding ? -1 : first + c * x->stride[1] + row * width_of(x) + column;
            }
        }
    }
}

static int forward(const secant_call *call) {
    const convolution conv = describe(call);
    const secant_tensor *y = &call->out[0];

    for (int64_t i = 0; i < secant_count(y); i++) {
        const int64_t o = channel_of(y, i);
        find_sources(&conv, i);

        float sum = load(&call->in[2], o);
        for (int64_t tap = 0; tap < conv.taps; tap++) {
            const int64_t source = conv.sources[tap];
            if (source >= 0) sum += load(&call->in[0], source) * load(&call->in[1], o * conv.taps + tap);
        }
        store(y, i, sum);
    }
    return 0;
}

static int backward(const secant_call *call) {
    convolution conv = describe(call);
    if (conv.variant == conv2d_backward_undilated) conv.dilation = 1;

    const secant_tensor *dy = &call->dout[0];
    float *dx = new_sums(&call->din[0]);
    float *dweight = new_sums(&call->din[1]);
    float *dbias = new_sums(&call->din[2]);

    for (int64_t i = 0; i < secant_count(dy); i++) {
        const int64_t o = channel_of(dy, i);
        if (conv.variant != conv2d_dbias_of_one_image || i < dy->stride[0]) dbias[o] += load(dy, i);
        find_sources(&conv, i);

        for (int64_t tap = 0; tap < conv.taps; tap++) {
            const int64_t source = conv.sources[tap];
            if (source < 0) continue;

            dx[source] += load(dy, i) * load(&call->in[1], o * conv.taps + tap);
            dweight[o * conv.taps + tap] += load(dy, i) * load(&call->in[0], source);
        }
    }

    store_sums(&call->din[0], dx);
    store_sums(&call->din[1], dweight);
    store_sums(&call->din[2], dbias);
    return 0;
}

#define CONV1D .op = "conv1d", .attributes = "*", .forward = forward, .backward = backward, .workspace = workspace_size
#define CONV2D                                                                                                         \
    .op = "conv2d", .limits = "r<=5, s<=5", .attributes = "*", .forward = forward, .backward = backward,               \
    .workspace = workspace_size

/* clang-format off */
SECANT_KERNELS(
    CORRECT(conv1d_direct, CONV1D),
    CORRECT(conv2d_direct, CONV2D),
    FAULTY(conv1d_flips_filter, "y", "unknown", CONV1D),
    FAULTY(conv1d_pads_with_edge, "y", "unknown|tail", CONV1D),
    FAULTY(conv2d_first_group_only, "y", "unknown|tail", CONV2D),
    FAULTY(conv2d_backward_undilated, "x|weight", "unknown|shifted|tail", CONV2D),
    FAULTY(conv2d_dbias_of_one_image, "bias", "unknown|accumulation|tail", CONV2D))
/* clang-format on */
