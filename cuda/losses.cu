/* The GPU kernels of the losses. A warp sums each row, and a row whose mask is 0 is not read. */
#include "cuda/losses.h"

#include "cuda/launch.h"

namespace gpu {
namespace {

enum { IN_PREDICTIONS, IN_TARGETS, IN_MASK };

/* The denominator of a softmax, in a form that cannot overflow: sum_k exp(x[k]) = exp(largest) sum. */
template <class real> struct softmax_denominator {
    real largest;
    real sum = 0;

    /* All the lanes of a warp must construct it together. */
    __device__ softmax_denominator(const real *x, int64_t count, int warp_lane) : largest(x[0]) {
        for (int64_t k = warp_lane; k < count; k += WARP_SIZE) largest = x[k] > largest ? x[k] : largest;
        largest = warp_max(largest);

        for (int64_t k = warp_lane; k < count; k += WARP_SIZE) sum += exp(x[k] - largest);
        sum = warp_sum(sum);
    }
};

/* loss[n] = -mask[n] log softmax(logits[n,:])[targets[n]], with logits [N,V] */
template <class real> void cross_entropy_forward(const secant_call *call) {
    const int64_t N = call->in[IN_PREDICTIONS].shape[0];
    const int64_t V = call->in[IN_PREDICTIONS].shape[1];
    const real *logits = data_of<real>(call->in[IN_PREDICTIONS]);
    const int32_t *targets = data_of<int32_t>(call->in[IN_TARGETS]);
    const real *mask = data_of<real>(call->in[IN_MASK]);
    real *loss = data_of<real>(call->out[0]);

    for_each_row(stream_of(call), N, [=] __device__(int64_t n, int warp_lane) {
        real row_loss = 0;
        if (mask[n] != 0) {
            const softmax_denominator<real> denominator(logits + n * V, V, warp_lane);
            row_loss = mask[n] * (denominator.largest - logits[n * V + targets[n]] + log(denominator.sum));
        }
        if (warp_lane == 0) loss[n] = row_loss;
    });
}

/* dlogits[n,:] = dloss[n] mask[n] (softmax(logits[n,:]) - one_hot(targets[n])) */
template <class real> void cross_entropy_backward(const secant_call *call) {
    const int64_t N = call->in[IN_PREDICTIONS].shape[0];
    const int64_t V = call->in[IN_PREDICTIONS].shape[1];
    const real *logits = data_of<real>(call->in[IN_PREDICTIONS]);
    const int32_t *targets = data_of<int32_t>(call->in[IN_TARGETS]);
    const real *mask = data_of<real>(call->in[IN_MASK]);
    const real *dloss = data_of<real>(call->dout[0]);
    real *dlogits = data_of<real>(call->din[IN_PREDICTIONS]);

    for_each_row(stream_of(call), N, [=] __device__(int64_t n, int warp_lane) {
        if (mask[n] == 0) {
            for (int64_t v = warp_lane; v < V; v += WARP_SIZE) dlogits[n * V + v] = 0;
            return;
        }

        const softmax_denominator<real> denominator(logits + n * V, V, warp_lane);
        for (int64_t v = warp_lane; v < V; v += WARP_SIZE) {
            const real probability = exp(logits[n * V + v] - denominator.largest) / denominator.sum;
            dlogits[n * V + v] = dloss[n] * mask[n] * (probability - real(v == targets[n]));
        }
    });
}

/* loss[n] = mask[n] sum_d (max(x, 0) - x targets + log(1 + exp(-|x|))), with the logits x and the targets [N,D] */
template <class real> void sigmoid_cross_entropy_forward(const secant_call *call) {
    const int64_t N = call->in[IN_PREDICTIONS].shape[0];
    const int64_t D = call->in[IN_PREDICTIONS].shape[1];
    const real *x = data_of<real>(call->in[IN_PREDICTIONS]);
    const real *targets = data_of<real>(call->in[IN_TARGETS]);
    const real *mask = data_of<real>(call->in[IN_MASK]);
    real *loss = data_of<real>(call->out[0]);

    for_each_row(stream_of(call), N, [=] __device__(int64_t n, int warp_lane) {
        real sum = 0;
        if (mask[n] != 0) {
            for (int64_t i = n * D + warp_lane; i < (n + 1) * D; i += WARP_SIZE)
                sum += (x[i] > 0 ? x[i] : 0) - x[i] * targets[i] + log1p(exp(-fabs(x[i])));
        }

        sum = warp_sum(sum);
        if (warp_lane == 0) loss[n] = mask[n] * sum;
    });
}

/* dx[n,d] = dloss[n] mask[n] (sigmoid(x[n,d]) - targets[n,d]) */
template <class real> void sigmoid_cross_entropy_backward(const secant_call *call) {
    const int64_t N = call->in[IN_PREDICTIONS].shape[0];
    const int64_t D = call->in[IN_PREDICTIONS].shape[1];
    const real *x = data_of<real>(call->in[IN_PREDICTIONS]);
    const real *targets = data_of<real>(call->in[IN_TARGETS]);
    const real *mask = data_of<real>(call->in[IN_MASK]);
    const real *dloss = data_of<real>(call->dout[0]);
    real *dx = data_of<real>(call->din[IN_PREDICTIONS]);

    for_each_index(stream_of(call), N * D, [=] __device__(int64_t i) {
        const int64_t n = i / D;
        dx[i] = mask[n] == 0 ? 0 : dloss[n] * mask[n] * (sigmoid(x[i]) - targets[i]);
    });
}

/* loss[n] = sum_d (x[n,d] - target[n,d])^2, with x and target [N,D] */
template <class real> void squared_error_forward(const secant_call *call) {
    const int64_t N = call->in[IN_PREDICTIONS].shape[0];
    const int64_t D = call->in[IN_PREDICTIONS].shape[1];
    const real *x = data_of<real>(call->in[IN_PREDICTIONS]);
    const real *target = data_of<real>(call->in[IN_TARGETS]);
    real *loss = data_of<real>(call->out[0]);

    for_each_row(stream_of(call), N, [=] __device__(int64_t n, int warp_lane) {
        real sum = 0;
        for (int64_t i = n * D + warp_lane; i < (n + 1) * D; i += WARP_SIZE) {
            const real error = x[i] - target[i];
            sum += error * error;
        }

        sum = warp_sum(sum);
        if (warp_lane == 0) loss[n] = sum;
    });
}

/* dx[n,d] = 2 dloss[n] (x[n,d] - target[n,d])     dtarget = -dx */
template <class real> void squared_error_backward(const secant_call *call) {
    const int64_t N = call->in[IN_PREDICTIONS].shape[0];
    const int64_t D = call->in[IN_PREDICTIONS].shape[1];
    const real *x = data_of<real>(call->in[IN_PREDICTIONS]);
    const real *target = data_of<real>(call->in[IN_TARGETS]);
    const real *dloss = data_of<real>(call->dout[0]);
    real *dx = data_of<real>(call->din[IN_PREDICTIONS]);
    real *dtarget = data_of<real>(call->din[IN_TARGETS]);

    for_each_index(stream_of(call), N * D, [=] __device__(int64_t i) {
        const real gradient = 2 * dloss[i / D] * (x[i] - target[i]);
        dx[i] = gradient;
        dtarget[i] = -gradient;
    });
}

template <class real> void list_kernels(kernel_list &list) {
    const secant_dtype dtype = dtype_of<real>;
    add_kernel<cross_entropy_forward<real>, cross_entropy_backward<real>>(list, "cross_entropy", dtype);
    add_kernel<sigmoid_cross_entropy_forward<real>, sigmoid_cross_entropy_backward<real>>(list, "sigmoid_cross_entropy",
                                                                                          dtype);
    add_kernel<squared_error_forward<real>, squared_error_backward<real>>(list, "squared_error", dtype);
}

} // namespace

void list_loss_kernels(kernel_list &list) {
    list_kernels<float>(list);
    list_kernels<double>(list);
}

} // namespace gpu
