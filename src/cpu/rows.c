/* The tuned kernels that make one cheap pass over rows. */
#include "cpu/vector.h"

/* Row n of tensor k, whose rows are as wide as the first input's. */
INLINE real *row(const secant_call *c, const secant_tensor *tensor, int64_t n) {
    return (real *)tensor->data + n * c->in[0].shape[1];
}

static int add_forward(const secant_call *c) {
    for (int64_t n = 0, D = c->in[0].shape[1]; n < c->in[0].shape[0]; n++) {
        const real *x = row(c, &c->in[0], n), *z = row(c, &c->in[1], n), gain = ((const real *)c->in[2].data)[n];
        for (int64_t d = 0; d < D; d += LANES)
            store(row(c, c->out, n) + d, load(x + d, D - d) + gain * load(z + d, D - d), D - d);
    }
    return 0;
}

static int add_backward(const secant_call *c) {
    memcpy(c->din[0].data, c->dout[0].data, (size_t)secant_count(c->in) * sizeof(real));
    for (int64_t n = 0, D = c->in[0].shape[1]; n < c->in[0].shape[0]; n++)
        for (int64_t d = 0; d < D; d += LANES)
            store(row(c, &c->din[1], n) + d, ((const real *)c->in[2].data)[n] * load(row(c, c->dout, n) + d, D - d),
                  D - d);
    return 0;
}

static int put(const secant_call *c) {
    for (int64_t n = 0; n < c->in[1].shape[0]; n++)
        memcpy(row(c, c->out, ((const int32_t *)c->in[1].data)[n]), row(c, &c->in[2], n),
               (size_t)c->in[0].shape[1] * sizeof(real));
    return 0;
}

static int relu_forward(const secant_call *c) {
    for (int64_t i = 0, count = secant_count(c->in); i < count; i += LANES) {
        const vec x = load((const real *)c->in[0].data + i, count - i);
        store((real *)c->out[0].data + i, choose(x < 0, splat(0), x), count - i);
    }
    return 0;
}

static int relu_backward(const secant_call *c) {
    for (int64_t i = 0, count = secant_count(c->in); i < count; i += LANES) {
        const vec x = load((const real *)c->in[0].data + i, count - i),
                  dy = load((const real *)c->dout[0].data + i, count - i);
        store((real *)c->din[0].data + i, choose(x > 0, dy, splat(0)), count - i);
    }
    return 0;
}

INLINE vec gap_at(const secant_call *c, int64_t n, int64_t d) {
    return load(row(c, &c->in[0], n) + d, c->in[0].shape[1] - d) -
           load(row(c, &c->in[1], n) + d, c->in[0].shape[1] - d);
}

static int squared_forward(const secant_call *c) {
    for (int64_t n = 0; n < c->in[0].shape[0]; n++) {
        vec sum = {0};
        for (int64_t d = 0; d < c->in[0].shape[1]; d += LANES) sum += gap_at(c, n, d) * gap_at(c, n, d);
        ((real *)c->out[0].data)[n] = sum_lanes(sum);
    }
    return 0;
}

static int squared_backward(const secant_call *c) {
    for (int64_t n = 0, D = c->in[0].shape[1]; n < c->in[0].shape[0]; n++)
        for (int64_t d = 0; d < D; d += LANES) {
            const vec dx = 2 * ((const real *)c->dout[0].data)[n] * gap_at(c, n, d);
            store(row(c, &c->din[0], n) + d, dx, D - d);
            store(row(c, &c->din[1], n) + d, -dx, D - d);
        }
    return 0;
}

/* log(1 + e) for e in [0, 1], as 2 atanh(e / (2 + e)) by its series. */
INLINE vec log_one_plus(vec e) {
    const vec u = e / (2 + e);
    vec series = {0};
    for (int k = sizeof(real) == 4 ? 8 : 17; k >= 0; k--) series = series * u * u + (real)(2.0 / (2 * k + 1));
    return u * series;
}

static int bits_forward(const secant_call *c) {
    for (int64_t n = 0, D = c->in[0].shape[1]; n < c->in[0].shape[0]; n++) {
        const real mask = ((const real *)c->in[2].data)[n];
        vec sum = {0};
        for (int64_t d = 0; mask != 0 && d < D; d += LANES) {
            const vec x = load(row(c, &c->in[0], n) + d, D - d), target = load(row(c, &c->in[1], n) + d, D - d);
            sum +=
                choose(first_lanes(D - d),
                       x * (choose(x > 0, splat(1), splat(0)) - target) + log_one_plus(exp_of_negative(minus_abs(x))),
                       splat(0));
        }
        ((real *)c->out[0].data)[n] = mask * sum_lanes(sum);
    }
    return 0;
}

static int bits_backward(const secant_call *c) {
    for (int64_t n = 0, D = c->in[0].shape[1]; n < c->in[0].shape[0]; n++) {
        const real mask = ((const real *)c->in[2].data)[n], gain = mask * ((const real *)c->dout[0].data)[n];
        for (int64_t d = 0; d < D; d += LANES)
            store(row(c, c->din, n) + d,
                  mask == 0 ? splat(0)
                            : gain * (vector_sigmoid(load(row(c, c->in, n) + d, D - d)) -
                                      load(row(c, &c->in[1], n) + d, D - d)),
                  D - d);
    }
    return 0;
}

KERNEL(add_rows, .forward = add_forward, .backward = add_backward);
KERNEL(put_rows, .forward = put);
KERNEL(relu, .forward = relu_forward, .backward = relu_backward);
KERNEL(squared_error, .forward = squared_forward, .backward = squared_backward);
KERNEL(sigmoid_cross_entropy, .forward = bits_forward, .backward = bits_backward);
