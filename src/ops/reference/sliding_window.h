/* A window that slides over an image, which convolutions and pooling share. A sequence is an image of one row. */
#ifndef SEC_OPS_REFERENCE_SLIDING_WINDOW_H
#define SEC_OPS_REFERENCE_SLIDING_WINDOW_H

#include "ops/reference/helpers.h"

/* secant new: begin copy */
/* One axis of the image. Tap r of the window at place p lies on element p stride - pad + r dilation. */
typedef struct {
    int64_t length; /* of the input */
    int64_t places; /* of the window, and so the length of the output */
    int64_t taps;
    int64_t stride;
    int64_t pad;
    int64_t dilation;
} window_axis;

typedef struct {
    window_axis down;
    window_axis across;
} sliding_window;

/* Describes an axis of the call's first input and output. */
static inline window_axis axis_of(const secant_call *call, int axis, int64_t taps, int64_t dilation) {
    const window_axis described = {
        .length = call->in[0].shape[axis],
        .places = call->out[0].shape[axis],
        .taps = taps,
        .stride = (int64_t)secant_attr(call, "stride"),
        .pad = (int64_t)secant_attr(call, "pad"),
        .dilation = dilation,
    };
    return described;
}

/* Returns the element on which a tap lies, or -1 if that is padding. */
static inline int64_t tapped(window_axis axis, int64_t place, int64_t tap) {
    const int64_t element = place * axis.stride - axis.pad + tap * axis.dilation;
    return element >= 0 && element < axis.length ? element : -1;
}

/* secant new: end copy */

/* secant new: begin copy if one_row is used */
/* Returns the window over a sequence. */
static inline sliding_window one_row(window_axis across) {
    const window_axis down = {.length = 1, .places = 1, .taps = 1, .stride = 1, .pad = 0, .dilation = 1};
    const sliding_window window = {.down = down, .across = across};
    return window;
}

/* secant new: end copy */

#endif
