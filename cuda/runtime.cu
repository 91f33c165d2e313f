/* Memory, streams and events on a GPU. Every function first makes its device the current one. */
#include "cuda/gpu.h"

struct sec_event {
    gpu::context *gpu;
    cudaEvent_t event;
};

namespace gpu {

void *allocate(const context &gpu, size_t bytes) {
    void *data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes ? bytes : 1);
    if (status != cudaErrorMemoryAllocation) return check(status, "cudaMalloc"), data;
    size_t left, total;
    ignore(cudaGetLastError());
    CHECK(cudaMemGetInfo(&left, &total));
    fail(SEC_FAILED, "out of memory on %s: %.3g GiB more is needed, and %.3g of %.3g GiB is free", gpu.device->name,
         double(bytes) / (1 << 30), double(left) / (1 << 30), double(total) / (1 << 30));
}

void copy(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    if (bytes) CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

void clear(cudaStream_t stream, void *data, size_t bytes, int byte) {
    if (bytes) CHECK(cudaMemsetAsync(data, byte, bytes, stream));
}

namespace {

template <class F> int on(const context &gpu, const F &work) {
    return guarded([&] {
        CHECK(cudaSetDevice(gpu.index));
        work();
    });
}

int alloc(sec_device *device, size_t bytes, sec_place place, void **data) {
    return on(context_of(device), [&] {
        if (place == SEC_ON_DEVICE)
            *data = allocate(context_of(device), bytes);
        else
            CHECK(cudaHostAlloc(data, bytes ? bytes : 1, cudaHostAllocPortable));
    });
}

void release(sec_device *device, sec_place place, void *data) {
    ignore(cudaSetDevice(context_of(device).index));
    ignore(place == SEC_ON_DEVICE ? cudaFree(data) : cudaFreeHost(data));
}

void stream_close(sec_stream *s) {
    ignore(cudaSetDevice(s->gpu->index));
    if (s->event) ignore(cudaEventDestroy(s->event));
    if (s->stream) ignore(cudaStreamDestroy(s->stream));
    delete s;
}

int stream_open(sec_device *device, sec_stream **opened) {
    return on(context_of(device), [&] {
        std::unique_ptr<sec_stream, void (*)(sec_stream *)> s(new sec_stream{&context_of(device), nullptr, nullptr},
                                                              stream_close);
        CHECK(cudaStreamCreateWithFlags(&s->stream, cudaStreamNonBlocking));
        CHECK(cudaEventCreateWithFlags(&s->event, cudaEventDisableTiming));
        *opened = s.release();
    });
}

int finish(sec_stream *s) {
    return on(*s->gpu, [&] {
        if (s->gpu->sums) watch(*s->gpu->sums, s->stream);
        CHECK(cudaStreamSynchronize(s->stream));
    });
}

int event_open(sec_device *device, sec_event **opened) {
    return on(context_of(device), [&] {
        auto e = std::make_unique<sec_event>(sec_event{&context_of(device), nullptr});
        CHECK(cudaEventCreateWithFlags(&e->event, cudaEventDisableTiming));
        *opened = e.release();
    });
}

void event_close(sec_event *e) {
    ignore(cudaSetDevice(e->gpu->index));
    ignore(cudaEventDestroy(e->event));
    delete e;
}

int enqueue_copy(sec_stream *s, void *to, const void *from, size_t bytes) {
    return on(*s->gpu, [&] { copy(s->stream, to, from, bytes); });
}

int enqueue_clear(sec_stream *s, void *data, size_t bytes) {
    return on(*s->gpu, [&] { clear(s->stream, data, bytes); });
}

int enter(sec_stream *s, secant_call *call) {
    return on(*s->gpu, [&] { call->stream = s->stream; });
}

/* A plug-in may have launched on another stream, or left an error unasked, so the whole GPU is waited for. */
int run(sec_stream *s, secant_function function, secant_call *call) {
    SEC_TRY(enter(s, call));
    const int code = function(call);
    if (sec_code_is_ours(code) || (!code && call->user == s->gpu)) return sec_kernel_status(code);
    const char *left = plugin_error();
    SEC_TRY(guarded([&] {
        if (s->gpu->sums) watch(*s->gpu->sums, s->stream);
        CHECK(cudaDeviceSynchronize());
        if (left && !code) fail(SEC_KERNEL_ERROR, "left a CUDA error: %s", left);
    }));
    return sec_kernel_status(code);
}

int record(sec_stream *s, sec_event *e) {
    return on(*s->gpu, [&] { CHECK(cudaEventRecord(e->event, s->stream)); });
}

int wait(sec_stream *s, sec_event *e) {
    return on(*s->gpu, [&] { CHECK(cudaStreamWaitEvent(s->stream, e->event, 0)); });
}

int sum(const sec_share *shares, int devices, secant_dtype dtype, int64_t count) {
    return guarded([&] { all_reduce(shares, devices, dtype, count); });
}

} // namespace

const sec_runtime runtime = {alloc,        release,       stream_open, stream_close, finish, event_open, event_close,
                             enqueue_copy, enqueue_clear, run,         record,       wait,   sum,        enter};

} // namespace gpu
