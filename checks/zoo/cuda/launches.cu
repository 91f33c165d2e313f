/* y = 2 x + 1 in two kernels, with the ways to launch them rightly and wrongly. */
#include "zoo.h"

enum variant {
    in_one_stream,
    joined_by_events,
    as_graph,
    with_raised_shared_memory,
    not_joined,
    too_many_threads,
    too_high_a_grid,
    too_much_shared_memory,
    past_launch_bounds
};

enum { LARGE_SHARED_BYTES = 64 << 10, MORE_THAN_GRID_HEIGHT = 1 << 16 };

__global__ void twice(const float *x, float *y, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count && blockIdx.y == 0) y[i] = 2 * x[i];
}

template <variant id> __global__ void __launch_bounds__(THREADS) plus_one(float *y, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += 1;
}

template <variant id> static void launch_first(const secant_call *call, cudaStream_t stream) {
    const int count = size_of(call->in[0], 0);
    const dim3 grid(pieces(count, THREADS), id == too_high_a_grid ? MORE_THAN_GRID_HEIGHT : 1);
    const int threads = id == too_many_threads ? 2048 : THREADS;
    const float *x = data_of<float>(call->in[0]);
    float *y = data_of<float>(call->out[0]);

    twice<<<grid, threads, 0, stream>>>(x, y, count); /* <- too_many_threads too_high_a_grid */
}

template <variant id> static void launch_second(const secant_call *call, cudaStream_t stream) {
    const int count = size_of(call->in[0], 0);
    const int blocks = pieces(count, THREADS);
    const int threads = id == past_launch_bounds ? 2 * THREADS : THREADS;
    const int shared = id == with_raised_shared_memory || id == too_much_shared_memory ? LARGE_SHARED_BYTES : 0;
    float *y = data_of<float>(call->out[0]);

    if (id == with_raised_shared_memory)
        cudaFuncSetAttribute(plus_one<id>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
    plus_one<id><<<blocks, threads, shared, stream>>>(y, count); /* <- too_much_shared_memory past_launch_bounds */
}

static void make_wait(cudaStream_t waiting, cudaStream_t awaited) {
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    cudaEventRecord(event, awaited);
    cudaStreamWaitEvent(waiting, event);
    cudaEventDestroy(event);
}

template <variant id> static void launch_in_two_streams(const secant_call *call, cudaStream_t side) {
    make_wait(side, stream_of(call));
    launch_first<id>(call, side);
    if (id != not_joined) make_wait(stream_of(call), side);
    launch_second<id>(call, stream_of(call));
}

template <variant id> static void launch_as_graph(const secant_call *call, cudaStream_t side) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(side, cudaStreamCaptureModeThreadLocal);
    launch_first<id>(call, side);
    launch_second<id>(call, side);
    cudaStreamEndCapture(side, &graph);

    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream_of(call));
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
}

template <variant id> static int forward(const secant_call *call) {
    cudaStream_t side;
    cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);

    if (id == joined_by_events || id == not_joined) {
        launch_in_two_streams<id>(call, side);
    } else if (id == as_graph) {
        launch_as_graph<id>(call, side);
    } else {
        launch_first<id>(call, stream_of(call));
        launch_second<id>(call, stream_of(call));
    }

    cudaStreamDestroy(side);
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
    CORRECT(in_one_stream),
    CORRECT(joined_by_events),
    CORRECT(as_graph),
    CORRECT(with_raised_shared_memory),
    FAULTY(not_joined, "nondeterministic", "y"),
    FAULTY(too_many_threads, "error", "blockDim.x = 2048"),
    FAULTY(too_high_a_grid, "error", "gridDim.y = 65536"),
    FAULTY(too_much_shared_memory, "error", "cudaFuncSetAttribute"),
    FAULTY(past_launch_bounds, "error", "__launch_bounds__"))
