/* A layer norm, forward and backward, with one block for each row. checks/bench/emulator.py times its check. */
#include "zoo.h"

#include <cuda_bf16.h>

enum variant { in_f32, in_bf16, reuses_shared_too_soon };

template <variant id> using element_of = std::conditional_t<id == in_bf16, __nv_bfloat16, float>;

template <variant id> static __device__ float block_sum(float value) {
    __shared__ float of_warp[WARPS];
    for (int distance = WARP / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(ALL_LANES, value, distance);
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value; /* <- reuses_shared_too_soon */
    __syncthreads();

    float sum = 0;
    for (int warp = 0; warp < WARPS; warp++) sum += of_warp[warp]; /* <- reuses_shared_too_soon */
    if (id != reuses_shared_too_soon) __syncthreads();
    return sum;
}

struct moments {
    float mean;
    float inverse_deviation;

    __device__ float normalised(float x) const {
        return (x - mean) * inverse_deviation;
    }
};

template <variant id> static __device__ moments moments_of(const element_of<id> *row, int width, float eps) {
    float sum = 0;
    for (int j = threadIdx.x; j < width; j += THREADS) sum += float(row[j]);
    const float mean = block_sum<id>(sum) / width;

    float squares = 0;
    for (int j = threadIdx.x; j < width; j += THREADS) squares += (float(row[j]) - mean) * (float(row[j]) - mean);
    return {mean, rsqrtf(block_sum<id>(squares) / width + eps)};
}

template <variant id, typename element = element_of<id>>
__global__ void normalise(const element *x, const element *weight, const element *bias, element *y, moments *saved,
                          int width, float eps) {
    const int64_t start = int64_t(blockIdx.x) * width;
    const moments row = moments_of<id>(x + start, width, eps);
    if (threadIdx.x == 0) saved[blockIdx.x] = row;

    for (int j = threadIdx.x; j < width; j += THREADS)
        y[start + j] = row.normalised(x[start + j]) * float(weight[j]) + float(bias[j]);
}

template <variant id, typename element = element_of<id>>
__global__ void input_gradient(const element *x, const element *weight, const element *dy, const moments *saved,
                               element *dx, int width) {
    const int64_t start = int64_t(blockIdx.x) * width;
    const moments row = saved[blockIdx.x];

    float sum = 0;
    float along_x = 0;
    for (int j = threadIdx.x; j < width; j += THREADS) {
        const float scaled = float(dy[start + j]) * float(weight[j]);
        sum += scaled;
        along_x += scaled * row.normalised(x[start + j]);
    }
    const float mean = block_sum<id>(sum) / width;
    const float slope = block_sum<id>(along_x) / width;

    for (int j = threadIdx.x; j < width; j += THREADS) {
        const float scaled = float(dy[start + j]) * float(weight[j]);
        dx[start + j] = (scaled - mean - slope * row.normalised(x[start + j])) * row.inverse_deviation;
    }
}

template <typename element>
__global__ void parameter_gradients(const element *x, const element *dy, const moments *saved, element *dweight,
                                    element *dbias, int rows, int width) {
    const int j = blockIdx.x * THREADS + threadIdx.x;
    if (j >= width) return;

    float of_weight = 0;
    float of_bias = 0;
    for (int64_t i = 0; i < rows; i++) {
        const float upstream = dy[i * width + j];
        of_weight += upstream * saved[i].normalised(x[i * width + j]);
        of_bias += upstream;
    }
    dweight[j] = of_weight;
    dbias[j] = of_bias;
}

static size_t workspace(const secant_call *call) {
    return size_of(call->in[0], 0) * sizeof(moments);
}

template <variant id> static int forward(const secant_call *call) {
    const auto data = data_of<element_of<id>>;
    const secant_tensor *in = call->in;
    moments *saved = static_cast<moments *>(call->workspace);

    normalise<id><<<size_of(in[0], 0), THREADS, 0, stream_of(call)>>>(
        data(in[0]), data(in[1]), data(in[2]), data(call->out[0]), saved, size_of(in[0], 1), secant_attr(call, "eps"));
    return cudaGetLastError();
}

template <variant id> static int backward(const secant_call *call) {
    const auto data = data_of<element_of<id>>;
    const auto *x = data(call->in[0]);
    const auto *dy = data(call->dout[0]);
    const moments *saved = static_cast<moments *>(call->workspace);
    const int rows = size_of(call->in[0], 0);
    const int width = size_of(call->in[0], 1);
    cudaStream_t stream = stream_of(call);

    input_gradient<id><<<rows, THREADS, 0, stream>>>(x, data(call->in[1]), dy, saved, data(call->din[0]), width);
    parameter_gradients<<<pieces(width, THREADS), THREADS, 0, stream>>>(x, dy, saved, data(call->din[1]),
                                                                        data(call->din[2]), rows, width);
    return cudaGetLastError();
}

static constexpr secant_kernel describe(variant id, secant_kernel kernel) {
    kernel.op = "layer_norm";
    kernel.dtype = id == in_bf16 ? SECANT_BF16 : SECANT_F32;
    kernel.backward = id == in_bf16 ? backward<in_bf16> : backward<in_f32>;
    kernel.workspace = workspace;
    return kernel;
}

/* clang-format off */
SECANT_KERNELS(
    CORRECT(in_f32),
    CORRECT(in_bf16),
    FAULTY(reuses_shared_too_soon, "race", "of_warp"))
