/* A plug-in that copies x to y, once it has held the emulator's runtime to the toolkit's own headers. */
#include <cstdio>
#include <secant/kernel.h>

static const char *first_failure;

#define EXPECT(condition) (first_failure = first_failure || (condition) ? first_failure : #condition)
#define SUCCEEDS(call) EXPECT((call) == cudaSuccess)

__device__ int counter = 40;
__constant__ int step;

__global__ void count() {
    counter += step;
}

__global__ void __launch_bounds__(96) copy(const float *x, float *y, int size) {
    __shared__ float staged[96];
    for (int i = threadIdx.x; i < size; i += blockDim.x) {
        staged[threadIdx.x] = x[i];
        y[i] = static_cast<volatile float *>(staged)[threadIdx.x];
    }
}

static void try_properties() {
    cudaDeviceProp gpu;
    SUCCEEDS(cudaGetDeviceProperties(&gpu, 0));
    EXPECT(gpu.major == 8 && gpu.minor == 0 && gpu.warpSize == 32);
    EXPECT(gpu.maxThreadsPerBlock == 1024 && gpu.maxThreadsDim[2] == 64 && gpu.maxGridSize[1] == 65535);
    EXPECT(gpu.sharedMemPerBlock == 48 << 10 && gpu.sharedMemPerBlockOptin == 163 << 10);
    EXPECT(gpu.totalConstMem == 64 << 10 && gpu.totalGlobalMem == size_t(40) << 30);
    EXPECT(gpu.maxThreadsPerMultiProcessor == 2048 && gpu.regsPerMultiprocessor == 65536);
    EXPECT(gpu.cooperativeLaunch == 1 && gpu.l2CacheSize == 40 << 20);

    int multiprocessors = 0;
    SUCCEEDS(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    EXPECT(multiprocessors > 0 && multiprocessors == gpu.multiProcessorCount);
}

static void try_attributes_of_kernels() {
    cudaFuncAttributes kernel;
    SUCCEEDS(cudaFuncGetAttributes(&kernel, copy));
    EXPECT(kernel.maxThreadsPerBlock == 96 && kernel.sharedSizeBytes == 96 * sizeof(float) && kernel.ptxVersion == 80);

    int blocks = 0;
    SUCCEEDS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, count, 1024, 0));
    EXPECT(blocks == 2);
}

static void try_errors() {
    void *memory;
    EXPECT(cudaMalloc(&memory, size_t(1) << 50) == cudaErrorMemoryAllocation);
    EXPECT(cudaSetDevice(5) == cudaErrorInvalidDevice);
    EXPECT(cudaPeekAtLastError() == cudaErrorInvalidDevice);
    EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);
    SUCCEEDS(cudaGetLastError());

    EXPECT(cudaEventQuery(nullptr) == cudaErrorInvalidResourceHandle);
    SUCCEEDS(cudaMallocAsync(&memory, 8, cudaStreamPerThread));
    EXPECT(cudaMemset2D(memory, size_t(-4), 0, 4, 2) == cudaErrorInvalidValue);
    SUCCEEDS(cudaFreeAsync(memory, cudaStreamPerThread));
    EXPECT(cudaFreeAsync(memory, cudaStreamPerThread) == cudaErrorInvalidValue);
    SUCCEEDS(cudaStreamSynchronize(cudaStreamPerThread));

    count<<<0, 1>>>();
    EXPECT(cudaGetLastError() == cudaErrorInvalidConfiguration);
    EXPECT(strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady") == 0);
}

static void try_symbols() {
    static int expected = 40;
    const int two = 2;
    SUCCEEDS(cudaMemcpyToSymbol(step, &two, sizeof two));
    count<<<1, 1>>>();
    expected += two;

    int counted = 0;
    SUCCEEDS(cudaMemcpyFromSymbol(&counted, counter, sizeof counted));
    EXPECT(counted == expected);
}

static void try_pitched_memory() {
    const char rows[2][3] = {{1, 2, 3}, {4, 5, 6}};
    void *memory;
    size_t pitch;
    SUCCEEDS(cudaMallocPitch(&memory, &pitch, 3, 2));
    SUCCEEDS(cudaMemcpy2D(memory, pitch, rows, 3, 3, 2, cudaMemcpyHostToDevice));
    SUCCEEDS(cudaMemset2D(memory, pitch, 9, 1, 2));

    char back[2][3] = {};
    SUCCEEDS(cudaMemcpy2D(back, 3, memory, pitch, 3, 2, cudaMemcpyDefault));
    EXPECT(back[1][0] == 9 && back[1][2] == 6);

    cudaPointerAttributes pointer;
    SUCCEEDS(cudaPointerGetAttributes(&pointer, memory));
    EXPECT(pointer.type == cudaMemoryTypeDevice && pointer.device == 0);
    SUCCEEDS(cudaFree(memory));
}

/* Work runs only once the host waits for it. */
static void try_late_work(cudaStream_t stream) {
    bool has_run = false;
    SUCCEEDS(cudaLaunchHostFunc(
        stream, [](void *flag) { *static_cast<bool *>(flag) = true; }, &has_run));
    EXPECT(!has_run);
    SUCCEEDS(cudaStreamSynchronize(stream));
    EXPECT(has_run);
}

static void try_capture(cudaStream_t stream) {
    cudaStreamCaptureStatus status;
    SUCCEEDS(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    SUCCEEDS(cudaStreamIsCapturing(stream, &status));
    EXPECT(status == cudaStreamCaptureStatusActive);
    EXPECT(cudaStreamSynchronize(stream) == cudaErrorStreamCaptureUnsupported);

    cudaGraph_t graph = nullptr;
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
}

static int forward(const secant_call *call) {
    cudaStream_t stream = static_cast<cudaStream_t>(call->stream);
    try_properties();
    try_attributes_of_kernels();
    try_errors();
    try_symbols();
    try_pitched_memory();
    try_late_work(stream);
    try_capture(cudaStreamPerThread);
    if (first_failure) {
        fprintf(stderr, "expected %s\n", first_failure);
        return SECANT_STOP;
    }

    const cudaLaunchConfig_t launch = {.gridDim = 1, .blockDim = 96, .stream = stream};
    const float *x = static_cast<float *>(call->in[0].data);
    float *y = static_cast<float *>(call->out[0].data);
    return cudaLaunchKernelEx(&launch, copy, x, y, int(call->in[0].shape[0]));
}

static int reference(const secant_call *call) {
    memcpy(call->out[0].data, call->in[0].data, call->in[0].shape[0] * sizeof(double));
    return 0;
}

SECANT_KERNELS({
    .name = "runtime",
    .signature = "x[n] -> y[n]",
    .dtype = SECANT_F32,
    .forward = forward,
    .reference = reference,
    .device = "cuda",
})
