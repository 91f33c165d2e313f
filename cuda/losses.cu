/* The losses, a warp to a row. A masked row is not read. */
#include "cuda/kernels.h"
#include "cuda/launch.h"

namespace gpu {
namespace {

/* sum_k exp(x[k]) = exp(top) sum, where top is the largest x[k]. */
template <class real> struct exp_sum {
    real top, sum = 0;
    __device__ exp_sum(const real *x, int64_t count, int lane) : top(x[0]) {
        for (int64_t k = lane; k < count; k += WARP) top = x[k] > top ? x[k] : top;
        top = warp_max(top);
        for (int64_t k = lane; k < count; k += WARP) sum += exp(x[k] - top);
        sum = warp_sum(sum);
    }
};

template <class real> void cross_entropy_forward(const secant_call *c) {
    const int64_t V = c->in[0].shape[1];
    const real *logits = data<real>(c->in[0]), *mask = data<real>(c->in[2]);
    const int32_t *targets = data<int32_t>(c->in[1]);
    real *loss = data<real>(c->out[0]);
    each_row(stream_of(c), c->in[0].shape[0], [=] __device__(int64_t n, int lane) {
        real value = 0;
        if (mask[n] != 0) {
            const exp_sum<real> total(logits + n * V, V, lane);
            value = mask[n] * (total.top - logits[n * V + targets[n]] + log(total.sum));
        }
        if (lane == 0) loss[n] = value;
    });
}

template <class real> void cross_entropy_backward(const secant_call *c) {
    const int64_t V = c->in[0].shape[1];
    const real *logits = data<real>(c->in[0]), *mask = data<real>(c->in[2]), *dloss = data<real>(c->dout[0]);
    const int32_t *targets = data<int32_t>(c->in[1]);
    real *dlogits = data<real>(c->din[0]);
    each_row(stream_of(c), c->in[0].shape[0], [=] __device__(int64_t n, int lane) {
        if (mask[n] == 0) {
            for (int64_t v = lane; v < V; v += WARP) dlogits[n * V + v] = 0;
            return;
        }
        const exp_sum<real> total(logits + n * V, V, lane);
        for (int64_t v = lane; v < V; v += WARP)
            dlogits[n * V + v] =
                dloss[n] * mask[n] * (exp(logits[n * V + v] - total.top) / total.sum - real(v == targets[n]));
    });
}

template <class real> void binary_forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = data<real>(c->in[0]), *targets = data<real>(c->in[1]), *mask = data<real>(c->in[2]);
    real *loss = data<real>(c->out[0]);
    each_row(stream_of(c), c->in[0].shape[0], [=] __device__(int64_t n, int lane) {
        real sum = 0;
        for (int64_t i = n * D + lane; mask[n] != 0 && i < (n + 1) * D; i += WARP)
            sum += (x[i] > 0 ? x[i] : 0) - x[i] * targets[i] + log1p(exp(-fabs(x[i])));
        sum = warp_sum(sum);
        if (lane == 0) loss[n] = mask[n] * sum;
    });
}

template <class real> void binary_backward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = data<real>(c->in[0]), *targets = data<real>(c->in[1]), *mask = data<real>(c->in[2]),
               *dloss = data<real>(c->dout[0]);
    real *dx = data<real>(c->din[0]);
    each(stream_of(c), secant_count(c->in), [=] __device__(int64_t i) {
        dx[i] = mask[i / D] == 0 ? 0 : dloss[i / D] * mask[i / D] * (sigmoid(x[i]) - targets[i]);
    });
}

template <class real> void squared_forward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = data<real>(c->in[0]), *target = data<real>(c->in[1]);
    real *loss = data<real>(c->out[0]);
    each_row(stream_of(c), c->in[0].shape[0], [=] __device__(int64_t n, int lane) {
        real sum = 0;
        for (int64_t i = n * D + lane; i < (n + 1) * D; i += WARP) sum += (x[i] - target[i]) * (x[i] - target[i]);
        sum = warp_sum(sum);
        if (lane == 0) loss[n] = sum;
    });
}

template <class real> void squared_backward(const secant_call *c) {
    const int64_t D = c->in[0].shape[1];
    const real *x = data<real>(c->in[0]), *target = data<real>(c->in[1]), *dloss = data<real>(c->dout[0]);
    real *dx = data<real>(c->din[0]), *dtarget = data<real>(c->din[1]);
    each(stream_of(c), secant_count(c->in),
         [=] __device__(int64_t i) { dtarget[i] = -(dx[i] = 2 * dloss[i / D] * (x[i] - target[i])); });
}

template <class real> void list_in(kernel_list &list) {
    add(list, "cross_entropy", dtype_of<real>, entry<cross_entropy_forward<real>>, entry<cross_entropy_backward<real>>);
    add(list, "sigmoid_cross_entropy", dtype_of<real>, entry<binary_forward<real>>, entry<binary_backward<real>>);
    add(list, "squared_error", dtype_of<real>, entry<squared_forward<real>>, entry<squared_backward<real>>);
}

} // namespace

void list_losses(kernel_list &list) { list_in<float>(list), list_in<double>(list); }

} // namespace gpu
