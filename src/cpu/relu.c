/* The tuned ReLU:  y = max(x, 0) for each element, where a NaN stays a NaN */
#include "cpu/vector.h"

static int forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;
    real *y = call->out[0].data;

    for (int64_t i = 0; i < count; i += SIMD_LANES) {
        const vec input = vec_load(x + i, count - i);
        vec_store(y + i, vec_select(input < 0, vec_broadcast(0), input), count - i);
    }
    return 0;
}

/* dx = dy where x > 0, and 0 elsewhere */
static int backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[0]);
    const real *x = call->in[0].data;
    const real *dy = call->dout[0].data;
    real *dx = call->din[0].data;

    for (int64_t i = 0; i < count; i += SIMD_LANES) {
        const vec input = vec_load(x + i, count - i);
        const vec upstream = vec_load(dy + i, count - i);
        vec_store(dx + i, vec_select(input > 0, upstream, vec_broadcast(0)), count - i);
    }
    return 0;
}

DEFINE_KERNEL(relu, .forward = forward, .backward = backward);
