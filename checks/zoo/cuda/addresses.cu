/* y = 2 x + 1, with the ways to reach memory rightly and wrongly. */
#include "zoo.h"

#include <cassert>

enum variant {
    guarded,
    vectors_with_tail,
    constants_and_calls,
    inline_ptx,
    writes_one_past,
    reads_one_past,
    reads_before_start,
    reads_one_byte_past,
    vectors_without_tail,
    misaligned_vectors,
    writes_to_input,
    reads_host_memory,
    reads_past_constants,
    fails_assertion
};

__constant__ float coefficients[2] = {2, 1};

template <variant id> __global__ void scalars(const float *x, float *y, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (id == writes_one_past && i == count) y[i] = 0; /* <- writes_one_past */
    if (i >= count) return;

    /* These neighbours do not change the result. */
    float neighbour = 0;
    if (id == reads_one_past) neighbour = x[i + 1];     /* <- reads_one_past */
    if (id == reads_before_start) neighbour = x[i - 1]; /* <- reads_before_start */
    if (id == reads_one_byte_past)
        neighbour = reinterpret_cast<const char *>(x)[4 * i + 4];    /* <- reads_one_byte_past */
    if (id == reads_past_constants) neighbour = coefficients[i % 3]; /* <- reads_past_constants */
    asm volatile("" ::"f"(neighbour));

    if (id == fails_assertion) assert(i < 5);                 /* <- fails_assertion */
    y[i] = 2 * x[i] + 1;                                      /* <- reads_host_memory */
    if (id == writes_to_input) const_cast<float *>(x)[i] = 0; /* <- writes_to_input */
}

template <variant id> __global__ void vectors(const float *x, float *y, int count) {
    const int first = id == misaligned_vectors ? 1 : 0;
    const int whole = id == vectors_without_tail ? pieces(count, 4) : (count - first) / 4;
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;

    for (int v = thread; v < whole; v += gridDim.x * blockDim.x) {
        const float4 in =
            __ldg(reinterpret_cast<const float4 *>(x + first) + v); /* <- vectors_without_tail misaligned_vectors */
        reinterpret_cast<float4 *>(y + first)[v] = {2 * in.x + 1, 2 * in.y + 1, 2 * in.z + 1, 2 * in.w + 1};
    }

    const int rest = first + 4 * whole + thread;
    if (rest < count) y[rest] = 2 * x[rest] + 1;
    if (thread < first) y[0] = 2 * x[0] + 1;
}

static __device__ __noinline__ float scale(float value) {
    return coefficients[0] * value;
}

static __device__ __noinline__ float shift(float value) {
    return value + coefficients[1];
}

__device__ float (*steps[2])(float) = {scale, shift};

/* The array's index is not known until it runs, which puts it in local memory. */
__global__ void through_calls(const float *x, float *y, int count, int step_count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;

    float stages[3];
    stages[0] = x[i];
    for (int s = 0; s < step_count; s++) stages[s + 1] = steps[s](stages[s]);
    y[i] = stages[step_count];
}

__global__ void in_assembly(const float *x, float *y, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    asm volatile("{ .reg .pred inside; .reg .f32 value;"
                 "  setp.lt.s32 inside, %2, %3;"
                 "  @inside ld.global.nc.L1::no_allocate.f32 value, [%0];"
                 "  fma.rn.f32 value, value, 2.0, 1.0;"
                 "  @inside st.global.cs.f32 [%1], value; }" ::"l"(x + i),
                 "l"(y + i), "r"(i), "r"(count)
                 : "memory");
}

template <variant id> static int forward(const secant_call *call) {
    static float on_host[1];
    const float *x = id == reads_host_memory ? on_host : data_of<float>(call->in[0]);
    float *y = data_of<float>(call->out[0]);
    const int count = size_of(call->in[0], 0);
    const int blocks = pieces(count + 1, THREADS);
    cudaStream_t stream = stream_of(call);

    if constexpr (id == vectors_with_tail || id == vectors_without_tail || id == misaligned_vectors)
        vectors<id><<<2, THREADS, 0, stream>>>(x, y, count);
    else if constexpr (id == constants_and_calls)
        through_calls<<<blocks, THREADS, 0, stream>>>(x, y, count, 2);
    else if constexpr (id == inline_ptx)
        in_assembly<<<blocks, THREADS, 0, stream>>>(x, y, count);
    else
        scalars<id><<<blocks, THREADS, 0, stream>>>(x, y, count);
    return cudaGetLastError();
}

SECANT_REFERENCE(reference, {
    for (int i = 0; i < size_of(call->in[0], 0); i++)
        data_of<real>(call->out[0])[i] = 2 * data_of<real>(call->in[0])[i] + 1;
    return 0;
})

static constexpr secant_kernel describe(variant, secant_kernel kernel) {
    kernel.signature = "x[n] -> y[n]";
    kernel.reference = reference;
    kernel.reference_f32 = reference_f32;
    return kernel;
}

/* clang-format off */
SECANT_KERNELS(
    CORRECT(guarded),
    CORRECT(vectors_with_tail),
    CORRECT(constants_and_calls),
    CORRECT(inline_ptx),
    FAULTY(writes_one_past, "overrun", "past the end of y"),
    FAULTY(reads_one_past, "overrun", "past the end of x"),
    FAULTY(reads_before_start, "overrun", "before the start of x"),
    FAULTY(reads_one_byte_past, "overrun", "past the end of x"),
    FAULTY(vectors_without_tail, "overrun", "past the end of x"),
    FAULTY(misaligned_vectors, "alignment", "of x"),
    FAULTY(writes_to_input, "input-modified", "x"),
    FAULTY(reads_host_memory, "crash", "not the GPU's"),
    FAULTY(reads_past_constants, "overrun", "coefficients"),
    FAULTY(fails_assertion, "crash", "i < 5"))
