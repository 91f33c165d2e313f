/* The kernels of a dense layer: linear, batch_norm and relu. */
#include "cuda/kernels.h"
#include "cuda/launch.h"
#include "cuda/product.h"

namespace gpu {
namespace {

/* The bias comes last, so that the product is not rounded at the bias's size. */
template <class real> void linear_forward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], I = c->in[0].shape[1], O = c->in[1].shape[0];
    const real *bias = data<real>(c->in[2]);
    real *y = data<real>(c->out[0]);
    multiply<real>(lane_of(c, 0), N, O, I, {data<real>(c->in[0]), I, false}, {data<real>(c->in[1]), I, true}, y, O,
                   false);
    each(stream_of(c), N * O, [=] __device__(int64_t i) { y[i] += bias[i % O]; });
}

template <class real> void linear_backward(const secant_call *c) {
    const int64_t N = c->in[0].shape[0], I = c->in[0].shape[1], O = c->in[1].shape[0];
    const real *x = data<real>(c->in[0]), *weight = data<real>(c->in[1]), *dy = data<real>(c->dout[0]);
    multiply<real>(lane_of(c, 0), N, I, O, {dy, O, false}, {weight, I, false}, data<real>(c->din[0]), I, false);
    multiply<real>(lane_of(c, 0), O, I, N, {dy, O, true}, {x, I, false}, data<real>(c->din[1]), I, false);
    sum_rows(stream_of(c), dy, N, O, data<real>(c->din[2]));
}

/* A column of x[n,d], normalised: u = (x - mean) scale. */
template <class real> struct normalised {
    const real *x;
    int64_t D;
    real mean, scale;

    __device__ normalised(const column &at, const real *all, int64_t width, real eps) : x(all + at.index), D(width) {
        mean = at.sum<real>([&](int64_t n) { return x[n * D]; }) / real(at.rows);
        const real squares = at.sum<real>([&](int64_t n) { return (x[n * D] - mean) * (x[n * D] - mean); });
        scale = 1 / sqrt(squares / real(at.rows) + eps);
    }
    __device__ real operator[](int64_t n) const { return (x[n * D] - mean) * scale; }
};

template <class real> void norm_forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = data<real>(c->in[0]), *weight = data<real>(c->in[1]), *bias = data<real>(c->in[2]);
    const real eps = real(secant_attr(c, "eps"));
    real *y = data<real>(c->out[0]);
    each_column(stream_of(c), c->in[0].shape[0], D, [=] __device__(column at) {
        const normalised<real> u(at, x, D, eps);
        at.each([&](int64_t n) { y[n * D + at.index] = weight[at.index] * u[n] + bias[at.index]; });
    });
}

/* dx = weight scale (dy - mean(dy) - u mean(dy u)) */
template <class real> void norm_backward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = data<real>(c->in[0]), *weight = data<real>(c->in[1]), *dy = data<real>(c->dout[0]);
    const real eps = real(secant_attr(c, "eps"));
    real *dx = data<real>(c->din[0]), *dweight = data<real>(c->din[1]), *dbias = data<real>(c->din[2]);
    each_column(stream_of(c), c->in[0].shape[0], D, [=] __device__(column at) {
        const normalised<real> u(at, x, D, eps);
        const int64_t d = at.index;
        const real plain = at.sum<real>([&](int64_t n) { return dy[n * D + d]; });
        const real weighted = at.sum<real>([&](int64_t n) { return dy[n * D + d] * u[n]; });
        at.each([&](int64_t n) {
            dx[n * D + d] = weight[d] * u.scale * (dy[n * D + d] - (plain + u[n] * weighted) / real(at.rows));
        });
        if (at.leads()) dweight[d] = weighted, dbias[d] = plain;
    });
}

template <class real> void relu_forward(const secant_call *c) {
    const real *x = data<real>(c->in[0]);
    real *y = data<real>(c->out[0]);
    each(stream_of(c), secant_count(c->in), [=] __device__(int64_t i) { y[i] = x[i] < 0 ? 0 : x[i]; });
}

template <class real> void relu_backward(const secant_call *c) {
    const real *x = data<real>(c->in[0]), *dy = data<real>(c->dout[0]);
    real *dx = data<real>(c->din[0]);
    each(stream_of(c), secant_count(c->in), [=] __device__(int64_t i) { dx[i] = x[i] > 0 ? dy[i] : 0; });
}

template <class real> void list_in(kernel_list &list) {
    add(list, "linear", dtype_of<real>, entry<linear_forward<real>>, entry<linear_backward<real>>).flags = SECANT_TF32;
    add(list, "batch_norm", dtype_of<real>, entry<norm_forward<real>>, entry<norm_backward<real>>);
    add(list, "relu", dtype_of<real>, entry<relu_forward<real>>, entry<relu_backward<real>>);
}

} // namespace

void list_dense(kernel_list &list) { list_in<float>(list), list_in<double>(list); }

} // namespace gpu
