/* Clipping, the optimisers' updates, and the scan for values that are not finite. */
#include "cuda/kernels.h"
#include "cuda/launch.h"
#include "ops/adam.h"

#include <type_traits>

namespace gpu {
namespace {

/* The squares are summed in double, so that an exploded f32 gradient still has a norm. */
template <class real> __global__ void sum_squares(const real *x, int64_t count, double *sums) {
    __shared__ double of_warp[BLOCK / WARP];
    double sum = 0;
    for (int64_t i = thread_index(); i < count; i += thread_count()) sum += double(x[i]) * double(x[i]);
    sum = warp_sum(sum);
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x) return;
    for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) sum += of_warp[warp];
    sums[blockIdx.x] = sum;
}

/* A thread of a reduction takes several elements, which keeps the partial results few. */
unsigned reducing_blocks(int64_t count) { return blocks_for(parts_of(count, 16)); }

size_t clip_workspace(const secant_call *c) { return (reducing_blocks(c->in[0].shape[0]) + 1) * sizeof(double); }

template <class real> void clip(const secant_call *c) {
    const int64_t N = c->in[0].shape[0];
    const unsigned blocks = reducing_blocks(N);
    const double limit = secant_attr(c, "limit");
    real *grad = data<real>(c->out[0]), *norm = data<real>(c->out[1]);
    double *exact = static_cast<double *>(c->workspace), *sums = exact + 1;
    launch(sum_squares<real>, blocks, threads_for(N), stream_of(c), grad, N, sums);
    each_row(stream_of(c), 1, [=] __device__(int64_t, int lane) {
        double sum = 0;
        for (unsigned k = lane; k < blocks; k += WARP) sum += sums[k];
        sum = warp_sum(sum);
        if (lane == 0) *norm = real(*exact = sqrt(sum));
    });
    if (limit > 0)
        each(stream_of(c), N, [=] __device__(int64_t i) {
            if (*exact > limit) grad[i] *= real(limit / *exact);
        });
}

/* As integers, magnitudes keep their order, infinity comes after them, and NaN after that. */
template <class bits> __global__ void largest_bits(const bits *x, int64_t count, bits *largest) {
    bits top = 0;
    for (int64_t i = thread_index(); i < count; i += thread_count()) top = SEC_MAX(top, x[i] << 1 >> 1);
    top = warp_max(top);
    if (threadIdx.x % WARP == 0) atomicMax(largest, top);
}

template <class real> void scan(const secant_call *c) {
    using bits = std::conditional_t<sizeof(real) == 4, unsigned, unsigned long long>;
    const int64_t N = c->in[0].shape[0];
    clear(stream_of(c), c->out[0].data, sizeof(real));
    launch(largest_bits<bits>, reducing_blocks(N), threads_for(N), stream_of(c), data<bits>(c->in[0]), N,
           data<bits>(c->out[0]));
}

template <class real> void sgd(const secant_call *c) {
    const real lr = real(secant_attr(c, "lr")), *grad = data<real>(c->in[1]);
    real *param = data<real>(c->out[0]);
    each(stream_of(c), c->in[0].shape[0], [=] __device__(int64_t i) { param[i] -= lr * grad[i]; });
}

template <class real> void momentum(const secant_call *c) {
    const real lr = real(secant_attr(c, "lr")), keep = real(secant_attr(c, "momentum")), *grad = data<real>(c->in[1]);
    real *param = data<real>(c->out[0]), *velocity = data<real>(c->out[1]);
    each(stream_of(c), c->in[0].shape[0],
         [=] __device__(int64_t i) { param[i] -= lr * (velocity[i] = keep * velocity[i] + grad[i]); });
}

template <class real> void adam(const secant_call *c) {
    const sec_adam_factors f = sec_adam_fold(c);
    const real rate = real(f.rate), eps = real(f.eps), keep1 = real(f.beta1), take1 = real(1 - f.beta1),
               keep2 = real(f.beta2), take2 = real(1 - f.beta2), *grad = data<real>(c->in[1]);
    real *param = data<real>(c->out[0]), *m = data<real>(c->out[1]), *v = data<real>(c->out[2]);
    each(stream_of(c), c->in[0].shape[0], [=] __device__(int64_t i) {
        const real g = grad[i], mean = keep1 * m[i] + take1 * g, square = keep2 * v[i] + take2 * g * g;
        m[i] = mean;
        v[i] = square;
        param[i] += rate * mean / (sqrt(square) + eps);
    });
}

template <class real> void list_in(kernel_list &list) {
    add(list, "clip", dtype_of<real>, entry<clip<real>>).workspace = clip_workspace;
    add(list, "scan", dtype_of<real>, entry<scan<real>>).flags = SECANT_PROPAGATES_NAN;
    add(list, "sgd", dtype_of<real>, entry<sgd<real>>);
    add(list, "momentum", dtype_of<real>, entry<momentum<real>>);
    add(list, "adam", dtype_of<real>, entry<adam<real>>);
}

} // namespace

void list_updates(kernel_list &list) { list_in<float>(list), list_in<double>(list); }

} // namespace gpu
