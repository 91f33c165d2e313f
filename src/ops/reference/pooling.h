/* The pooling that the ops for one axis and for two share. */
#ifndef SEC_OPS_REFERENCE_POOLING_H
#define SEC_OPS_REFERENCE_POOLING_H

#include "ops/reference/sliding_window.h"

/* secant new: begin copy */
/* Returns the element of x on which a tap of the window for element i of y lies, or -1 if that is padding. */
static inline int64_t pooled_element(sliding_window window, int64_t i, int64_t tap) {
    const int64_t channel = i / window.across.places / window.down.places;
    const int64_t row = tapped(window.down, i / window.across.places % window.down.places, tap / window.across.taps);
    const int64_t column = tapped(window.across, i % window.across.places, tap % window.across.taps);
    if (row < 0 || column < 0) return -1;
    return (channel * window.down.length + row) * window.across.length + column;
}

/* secant new: end copy */

/* secant new: begin copy if max_pool is used */
/* Returns the first of the largest elements in a window. A NaN counts as the largest. */
static inline int64_t largest_element(const real *x, sliding_window window, int64_t i) {
    int64_t largest = -1;
    for (int64_t tap = 0; tap < window.down.taps * window.across.taps; tap++) {
        const int64_t element = pooled_element(window, i, tap);
        if (element >= 0 && (largest < 0 || x[element] > x[largest] || isnan(x[element]))) largest = element;
    }
    return largest;
}

static inline int max_pool(const secant_call *call, sliding_window window) {
    const int64_t count = secant_count(&call->out[0]);
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < count; i++) y[i] = x[largest_element(x, window, i)];
    return 0;
}

static inline int max_pool_backward(const secant_call *call, sliding_window window) {
    const int64_t count = secant_count(&call->out[0]);
    const real *x = call->in[0].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    clear(&call->din[0]);
    for (int64_t i = 0; i < count; i++) dx[largest_element(x, window, i)] += dy[i];
    return 0;
}

/* secant new: end copy */

/* secant new: begin copy if average_pool is used */
/* Returns what the sum of a window is divided by. */
static inline real divisor_of(sliding_window window, int64_t i, bool counts_padding) {
    int64_t counted = 0;
    for (int64_t tap = 0; tap < window.down.taps * window.across.taps; tap++)
        if (counts_padding || pooled_element(window, i, tap) >= 0) counted++;
    return (real)counted;
}

static inline int average_pool(const secant_call *call, sliding_window window, bool counts_padding) {
    const int64_t count = secant_count(&call->out[0]);
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < count; i++) {
        real sum = 0;
        for (int64_t tap = 0; tap < window.down.taps * window.across.taps; tap++) {
            const int64_t element = pooled_element(window, i, tap);
            if (element >= 0) sum += x[element];
        }
        y[i] = sum / divisor_of(window, i, counts_padding);
    }
    return 0;
}

static inline int average_pool_backward(const secant_call *call, sliding_window window, bool counts_padding) {
    const int64_t count = secant_count(&call->out[0]);
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    clear(&call->din[0]);
    for (int64_t i = 0; i < count; i++) {
        const real share = may_round(dy[i] / divisor_of(window, i, counts_padding));
        for (int64_t tap = 0; tap < window.down.taps * window.across.taps; tap++) {
            const int64_t element = pooled_element(window, i, tap);
            if (element >= 0) dx[element] += share;
        }
    }
    return 0;
}

/* secant new: end copy */

/* secant new: begin copy if window_in_1d is used */
static inline sliding_window window_in_1d(const secant_call *call) {
    return one_row(axis_of(call, 2, (int64_t)secant_attr(call, "size"), 1));
}

/* secant new: end copy */

/* secant new: begin copy if window_in_2d is used */
static inline sliding_window window_in_2d(const secant_call *call) {
    const int64_t size = (int64_t)secant_attr(call, "size");
    const sliding_window window = {.down = axis_of(call, 2, size, 1), .across = axis_of(call, 3, size, 1)};
    return window;
}

/* secant new: end copy */

#endif
