/* The convolution that the ops conv1d and conv2d share. conv2d.c has the equation. */
#ifndef SEC_OPS_REFERENCE_CONVOLUTION_H
#define SEC_OPS_REFERENCE_CONVOLUTION_H

#include "ops/reference/sliding_window.h"

/* secant new: begin copy */
/* Where one channel of the input, one of the output, and the filter between them start in their tensors. */
typedef struct {
    int64_t x;
    int64_t y;
    int64_t weight;
} channel_pair;

/* Returns the channels that filter c of output channel o joins, in image n. */
static inline channel_pair channels_of(const secant_call *call, sliding_window window, int64_t n, int64_t o,
                                       int64_t c) {
    const int64_t C = call->in[0].shape[1];
    const int64_t O = call->in[1].shape[0];
    const int64_t group_size = call->in[1].shape[1];
    const int64_t group = o / (O / (C / group_size));

    const channel_pair pair = {
        .x = (n * C + group * group_size + c) * window.down.length * window.across.length,
        .y = (n * O + o) * window.down.places * window.across.places,
        .weight = (o * group_size + c) * window.down.taps * window.across.taps,
    };
    return pair;
}

/* Adds one channel's convolution with one filter to a channel of y. */
static inline void filter_forward(real *y, const real *x, const real *filter, sliding_window window) {
    const window_axis across = window.across;
    for (int64_t p = 0; p < window.down.places; p++) {
        for (int64_t r = 0; r < window.down.taps; r++) {
            const int64_t row = tapped(window.down, p, r);
            if (row < 0) continue;

            for (int64_t q = 0; q < across.places; q++) {
                real sum = y[p * across.places + q];
                for (int64_t s = 0; s < across.taps; s++) {
                    const int64_t column = tapped(across, q, s);
                    if (column >= 0) sum += x[row * across.length + column] * filter[r * across.taps + s];
                }
                y[p * across.places + q] = sum;
            }
        }
    }
}

/* Adds to the gradients of that channel and that filter. */
static inline void filter_backward(real *dx, real *dfilter, const real *dy, const real *x, const real *filter,
                                   sliding_window window) {
    const window_axis across = window.across;
    for (int64_t p = 0; p < window.down.places; p++) {
        for (int64_t r = 0; r < window.down.taps; r++) {
            const int64_t row = tapped(window.down, p, r);
            if (row < 0) continue;

            for (int64_t q = 0; q < across.places; q++) {
                const real upstream = dy[p * across.places + q];
                for (int64_t s = 0; s < across.taps; s++) {
                    const int64_t column = tapped(across, q, s);
                    if (column < 0) continue;

                    dx[row * across.length + column] += upstream * filter[r * across.taps + s];
                    dfilter[r * across.taps + s] += upstream * x[row * across.length + column];
                }
            }
        }
    }
}

static inline int convolve(const secant_call *call, sliding_window window) {
    const int64_t N = call->in[0].shape[0];
    const int64_t O = call->in[1].shape[0];
    const int64_t group_size = call->in[1].shape[1];
    const int64_t places = window.down.places * window.across.places;
    const real *x = call->in[0].data;
    const real *weight = call->in[1].data;
    const real *bias = call->in[2].data; /* [O] */
    real *y = call->out[0].data;

    clear(&call->out[0]);
    for (int64_t n = 0; n < N; n++) {
        for (int64_t o = 0; o < O; o++) {
            for (int64_t c = 0; c < group_size; c++) {
                const channel_pair pair = channels_of(call, window, n, o, c);
                filter_forward(&y[pair.y], &x[pair.x], &weight[pair.weight], window);
            }

            real *channel = &y[(n * O + o) * places];
            for (int64_t i = 0; i < places; i++) channel[i] = may_round(channel[i]) + bias[o];
        }
    }
    return 0;
}

static inline int convolve_backward(const secant_call *call, sliding_window window) {
    const int64_t N = call->in[0].shape[0];
    const int64_t O = call->in[1].shape[0];
    const int64_t group_size = call->in[1].shape[1];
    const int64_t places = window.down.places * window.across.places;
    const real *x = call->in[0].data;
    const real *weight = call->in[1].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;
    real *dweight = call->din[1].data;
    real *dbias = call->din[2].data; /* [O] */

    for (int input = 0; input < 3; input++) clear(&call->din[input]);

    for (int64_t n = 0; n < N; n++) {
        for (int64_t o = 0; o < O; o++) {
            for (int64_t c = 0; c < group_size; c++) {
                const channel_pair pair = channels_of(call, window, n, o, c);
                filter_backward(&dx[pair.x], &dweight[pair.weight], &dy[pair.y], &x[pair.x], &weight[pair.weight],
                                window);
            }

            for (int64_t i = 0; i < places; i++) dbias[o] += dy[(n * O + o) * places + i];
        }
    }
    return 0;
}

/* secant new: end copy */

#endif
