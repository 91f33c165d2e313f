/* Max and average pooling in one and two axes. */
#include "any_dtype.h"

typedef enum {
    /* Correct */
    max_pool1d_first, /* a tie's gradient goes to its first element */
    max_pool2d_last,  /* it goes to the last */
    avg_pool1d_plain,
    avg_pool2d_plain,

    /* Faulty */
    max_pool1d_pads_with_zero,
    max_pool1d_each_tie_gets_all, /* backward gives the whole gradient to every element that equals the maximum */
    max_pool2d_overwrites,        /* windows that overlap overwrite each other's gradient */
    avg_pool1d_counts_padding,    /* ignores count_include_pad */
    avg_pool2d_divides_by_side    /* backward divides by size, and not by its square */
} pooling_variant;

/* The part of one channel of x that lies in a window. */
typedef struct {
    int64_t first; /* element */
    int64_t pitch;
    int64_t columns;
    int64_t count;
    int64_t padded_count;
} window;

static int64_t clamped(int64_t value, int64_t most) {
    return (int64_t)fmin(fmax((double)value, 0), (double)most);
}

static window window_of(const secant_call *call, int64_t i) {
    const secant_tensor *x = &call->in[0];
    const secant_tensor *y = &call->out[0];
    const int64_t size = whole_attr(call, "size");
    const int64_t left = i % width_of(y) * whole_attr(call, "stride") - whole_attr(call, "pad");
    const int64_t top =
        x->rank == 4 ? i / width_of(y) % height_of(y) * whole_attr(call, "stride") - whole_attr(call, "pad") : 0;

    const int64_t columns = clamped(left + size, width_of(x)) - clamped(left, width_of(x));
    const int64_t rows = clamped(top + size, height_of(x)) - clamped(top, height_of(x));
    return (window){
        .first =
            i / y->stride[1] * x->stride[1] + clamped(top, height_of(x)) * width_of(x) + clamped(left, width_of(x)),
        .pitch = width_of(x),
        .columns = columns,
        .count = rows * columns,
        .padded_count = x->rank == 4 ? size * size : size,
    };
}

static int64_t element_of(window pooled, int64_t k) {
    return pooled.first + k / pooled.columns * pooled.pitch + k % pooled.columns;
}

static int64_t largest_in(const secant_call *call, window pooled) {
    const bool takes_last = variant_of(call) == max_pool2d_last;
    int64_t largest = pooled.first;
    for (int64_t k = 1; k < pooled.count; k++) {
        const float value = load(&call->in[0], element_of(pooled, k));
        const float so_far = load(&call->in[0], largest);
        if (value > so_far || (takes_last && value == so_far)) largest = element_of(pooled, k);
    }
    return largest;
}

static int max_forward(const secant_call *call) {
    for (int64_t i = 0; i < secant_count(&call->out[0]); i++) {
        const window pooled = window_of(call, i);
        const float largest = load(&call->in[0], largest_in(call, pooled));
        const bool has_zero = variant_of(call) == max_pool1d_pads_with_zero && pooled.count < pooled.padded_count;
        store(&call->out[0], i, has_zero ? fmaxf(largest, 0) : largest);
    }
    return 0;
}

static int max_backward(const secant_call *call) {
    float *dx = new_sums(&call->din[0]);
    for (int64_t i = 0; i < secant_count(&call->out[0]); i++) {
        const window pooled = window_of(call, i);
        const int64_t largest = largest_in(call, pooled);
        if (variant_of(call) == max_pool2d_overwrites) dx[largest] = 0;

        for (int64_t k = 0; k < pooled.count; k++) {
            const int64_t element = element_of(pooled, k);
            const bool is_tied = load(&call->in[0], element) == load(&call->in[0], largest);
            if (element == largest || (is_tied && variant_of(call) == max_pool1d_each_tie_gets_all))
                dx[element] += load(&call->dout[0], i);
        }
    }

    store_sums(&call->din[0], dx);
    return 0;
}

static float reciprocal_of(const secant_call *call, window pooled) {
    const bool counts_padding = whole_attr(call, "count_include_pad") || variant_of(call) == avg_pool1d_counts_padding;
    return 1 / (float)(counts_padding ? pooled.padded_count : pooled.count);
}

static int average_forward(const secant_call *call) {
    for (int64_t i = 0; i < secant_count(&call->out[0]); i++) {
        const window pooled = window_of(call, i);
        float sum = 0;
        for (int64_t k = 0; k < pooled.count; k++) sum += load(&call->in[0], element_of(pooled, k));
        store(&call->out[0], i, sum * reciprocal_of(call, pooled));
    }
    return 0;
}

static int average_backward(const secant_call *call) {
    float *dx = new_sums(&call->din[0]);
    for (int64_t i = 0; i < secant_count(&call->out[0]); i++) {
        const window pooled = window_of(call, i);
        const bool by_side = variant_of(call) == avg_pool2d_divides_by_side;
        const float factor = by_side ? 1 / (float)secant_attr(call, "size") : reciprocal_of(call, pooled);
        for (int64_t k = 0; k < pooled.count; k++) dx[element_of(pooled, k)] += load(&call->dout[0], i) * factor;
    }

    store_sums(&call->din[0], dx);
    return 0;
}

#define MAX(name) .op = (name), .attributes = "*", .forward = max_forward, .backward = max_backward
#define AVERAGE(name) .op = (name), .attributes = "*", .forward = average_forward, .backward = average_backward

/* clang-format off */
SECANT_KERNELS(
    CORRECT(max_pool1d_first, MAX("max_pool1d")),
    CORRECT(max_pool2d_last, MAX("max_pool2d")),
    CORRECT(avg_pool1d_plain, AVERAGE("avg_pool1d")),
    CORRECT(avg_pool2d_plain, AVERAGE("avg_pool2d")),
    FAULTY(max_pool1d_pads_with_zero, "y", "zero|unknown", MAX("max_pool1d")),
    FAULTY(max_pool1d_each_tie_gets_all, "x", "accumulation", MAX("max_pool1d")),
    FAULTY(max_pool2d_overwrites, "x", "unknown|accumulation", MAX("max_pool2d")),
    FAULTY(avg_pool1d_counts_padding, "y", "formula", AVERAGE("avg_pool1d")),
    FAULTY(avg_pool2d_divides_by_side, "x", "scale", AVERAGE("avg_pool2d")))
/* clang-format on */
