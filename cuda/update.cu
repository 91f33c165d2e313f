/* The GPU kernels that follow the backward pass: clipping, the scan for values that are not finite, and the optimisers'
 * updates. All their tensors are [N], and change in place. */
#include "cuda/update.h"

#include "cuda/launch.h"
#include "cuda/memory.h"
#include "ops/adam.h"

#include <type_traits>

namespace gpu {
namespace {

enum { OUT_CLIPPED = 0, OUT_NORM = 1 };

enum { IN_PARAM, IN_GRAD };

enum { OUT_PARAM = 0, OUT_VELOCITY = 1, OUT_MEAN = 1, OUT_MEAN_SQUARE = 2 };

/* A thread of a reduction takes several elements, which keeps the partial results few. */
enum { ELEMENTS_PER_REDUCING_THREAD = 16 };

unsigned reduction_block_count(int64_t count) {
    return block_count_for(divide_rounding_up(count, ELEMENTS_PER_REDUCING_THREAD));
}

/* Each block sums the squares of its share of x. They are summed in double, so that an exploded f32 gradient still has
 * a norm. */
template <class real> __global__ void sum_squares_kernel(const real *x, int64_t count, double *block_sums) {
    __shared__ double warp_sums[BLOCK_THREADS / WARP_SIZE];

    double sum = 0;
    for (int64_t i = thread_index(); i < count; i += thread_count()) sum += double(x[i]) * double(x[i]);
    sum = warp_sum(sum);
    if (threadIdx.x % WARP_SIZE == 0) warp_sums[threadIdx.x / WARP_SIZE] = sum;
    __syncthreads();

    if (threadIdx.x != 0) return;
    for (unsigned warp = 1; warp < blockDim.x / WARP_SIZE; warp++) sum += warp_sums[warp];
    block_sums[blockIdx.x] = sum;
}

/* The workspace holds the norm in double, and then the sum of each block. */
size_t clip_workspace_bytes(const secant_call *call) {
    return (1 + reduction_block_count(call->in[0].shape[0])) * sizeof(double);
}

/* norm = sqrt(sum_i grad[i]^2)
 * grad *= limit / norm, if limit > 0 and norm > limit */
template <class real> void clip(const secant_call *call) {
    const int64_t N = call->in[0].shape[0];
    const double limit = secant_attr(call, "limit");
    real *grad = data_of<real>(call->out[OUT_CLIPPED]);
    real *reported_norm = data_of<real>(call->out[OUT_NORM]);
    double *norm = static_cast<double *>(call->workspace);
    double *block_sums = norm + 1;

    const unsigned blocks = reduction_block_count(N);
    launch(sum_squares_kernel<real>, blocks, block_size_for(N), stream_of(call), grad, N, block_sums);

    for_each_row(stream_of(call), 1, [=] __device__(int64_t, int warp_lane) {
        double sum = 0;
        for (unsigned block = warp_lane; block < blocks; block += WARP_SIZE) sum += block_sums[block];
        sum = warp_sum(sum);

        if (warp_lane == 0) {
            *norm = sqrt(sum);
            *reported_norm = real(*norm);
        }
    });

    if (limit > 0) {
        for_each_index(stream_of(call), N, [=] __device__(int64_t i) {
            if (*norm > limit) grad[i] *= real(limit / *norm);
        });
    }
}

/* Raises *largest to the largest magnitude in x, comparing the floats' bits as unsigned integers. In that order
 * magnitudes keep their own, infinity comes after them, and NaN after that. */
template <class bits> __global__ void largest_magnitude_kernel(const bits *x, int64_t count, bits *largest) {
    bits own_largest = 0;
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        const bits without_sign = x[i] << 1 >> 1;
        own_largest = SEC_MAX(own_largest, without_sign);
    }

    const bits warp_largest = warp_max(own_largest);
    if (threadIdx.x % WARP_SIZE == 0) atomicMax(largest, warp_largest);
}

/* largest = max_i |x[i]|, or NaN if x has one */
template <class real> void scan(const secant_call *call) {
    using bits = std::conditional_t<sizeof(real) == sizeof(unsigned), unsigned, unsigned long long>;
    const int64_t N = call->in[0].shape[0];
    const bits *x = data_of<bits>(call->in[0]);
    bits *largest = data_of<bits>(call->out[0]);

    clear_bytes(stream_of(call), largest, sizeof *largest);
    launch(largest_magnitude_kernel<bits>, reduction_block_count(N), block_size_for(N), stream_of(call), x, N, largest);
}

/* param -= lr grad */
template <class real> void sgd_update(const secant_call *call) {
    const int64_t N = call->in[IN_PARAM].shape[0];
    const real lr = real(secant_attr(call, "lr"));
    const real *grad = data_of<real>(call->in[IN_GRAD]);
    real *param = data_of<real>(call->out[OUT_PARAM]);

    for_each_index(stream_of(call), N, [=] __device__(int64_t i) { param[i] -= lr * grad[i]; });
}

/* velocity = momentum velocity + grad
 * param   -= lr velocity */
template <class real> void momentum_update(const secant_call *call) {
    const int64_t N = call->in[IN_PARAM].shape[0];
    const real lr = real(secant_attr(call, "lr"));
    const real momentum = real(secant_attr(call, "momentum"));
    const real *grad = data_of<real>(call->in[IN_GRAD]);
    real *param = data_of<real>(call->out[OUT_PARAM]);
    real *velocity = data_of<real>(call->out[OUT_VELOCITY]);

    for_each_index(stream_of(call), N, [=] __device__(int64_t i) {
        const real new_velocity = momentum * velocity[i] + grad[i];
        velocity[i] = new_velocity;
        param[i] -= lr * new_velocity;
    });
}

/* m      = beta1 m + (1 - beta1) grad
 * v      = beta2 v + (1 - beta2) grad^2
 * param += rate m / (sqrt(v) + eps), where rate and eps hold the bias corrections, and rate is negative */
template <class real> void adam_update(const secant_call *call) {
    const sec_adam_factors factors = sec_adam_fold(call);
    const real rate = real(factors.rate);
    const real eps = real(factors.eps);
    const real beta1 = real(factors.beta1);
    const real one_minus_beta1 = real(1 - factors.beta1);
    const real beta2 = real(factors.beta2);
    const real one_minus_beta2 = real(1 - factors.beta2);

    const int64_t N = call->in[IN_PARAM].shape[0];
    const real *grad = data_of<real>(call->in[IN_GRAD]);
    real *param = data_of<real>(call->out[OUT_PARAM]);
    real *m = data_of<real>(call->out[OUT_MEAN]);
    real *v = data_of<real>(call->out[OUT_MEAN_SQUARE]);

    for_each_index(stream_of(call), N, [=] __device__(int64_t i) {
        const real g = grad[i];
        const real mean = beta1 * m[i] + one_minus_beta1 * g;
        const real mean_square = beta2 * v[i] + one_minus_beta2 * g * g;
        m[i] = mean;
        v[i] = mean_square;
        param[i] += rate * mean / (sqrt(mean_square) + eps);
    });
}

template <class real> void list_kernels(kernel_list &list) {
    const secant_dtype dtype = dtype_of<real>;
    add_kernel<clip<real>>(list, "clip", dtype).workspace = clip_workspace_bytes;
    add_kernel<scan<real>>(list, "scan", dtype).flags = SECANT_PROPAGATES_NAN;
    add_kernel<sgd_update<real>>(list, "sgd", dtype);
    add_kernel<momentum_update<real>>(list, "momentum", dtype);
    add_kernel<adam_update<real>>(list, "adam", dtype);
}

} // namespace

void list_update_kernels(kernel_list &list) {
    list_kernels<float>(list);
    list_kernels<double>(list);
}

} // namespace gpu
