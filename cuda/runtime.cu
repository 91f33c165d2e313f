/* Memory, streams and events on a GPU. Every function first makes its GPU the current one. */
#include "cuda/runtime.h"

#include "cuda/failure.h"
#include "cuda/host_link.h"
#include "cuda/memory.h"
#include "cuda/sum/all_reduce.h"

struct sec_event {
    gpu::context *gpu;
    cudaEvent_t event;
};

namespace gpu {
namespace {

/* Runs `work` with a GPU as the current one, and returns 0 or the status of what it throws. */
template <class function> int on_gpu(const context &gpu, const function &work) {
    return status_of([&] {
        CHECK(cudaSetDevice(gpu.index));
        work();
    });
}

int allocate_memory(sec_device *device, size_t bytes, sec_place place, void **data) {
    const context &gpu = context_of(device);
    return on_gpu(gpu, [&] {
        if (place == SEC_ON_DEVICE)
            *data = allocate(gpu, bytes);
        else
            CHECK(cudaHostAlloc(data, bytes ? bytes : 1, cudaHostAllocPortable));
    });
}

void release_memory(sec_device *device, sec_place place, void *data) {
    ignore(cudaSetDevice(context_of(device).index));
    ignore(place == SEC_ON_DEVICE ? cudaFree(data) : cudaFreeHost(data));
}

void close_stream(sec_stream *stream) {
    ignore(cudaSetDevice(stream->gpu->index));
    if (stream->event) ignore(cudaEventDestroy(stream->event));
    if (stream->stream) ignore(cudaStreamDestroy(stream->stream));
    delete stream;
}

int open_stream(sec_device *device, sec_stream **opened) {
    context &gpu = context_of(device);
    return on_gpu(gpu, [&] {
        std::unique_ptr<sec_stream, void (*)(sec_stream *)> stream(new sec_stream(), close_stream);
        stream->gpu = &gpu;
        CHECK(cudaStreamCreateWithFlags(&stream->stream, cudaStreamNonBlocking));
        CHECK(cudaEventCreateWithFlags(&stream->event, cudaEventDisableTiming));
        *opened = stream.release();
    });
}

int finish_stream(sec_stream *stream) {
    return on_gpu(*stream->gpu, [&] {
        wait_for_pending_sums(*stream);
        CHECK(cudaStreamSynchronize(stream->stream));
    });
}

int open_event(sec_device *device, sec_event **opened) {
    context &gpu = context_of(device);
    return on_gpu(gpu, [&] {
        auto event = std::make_unique<sec_event>();
        event->gpu = &gpu;
        CHECK(cudaEventCreateWithFlags(&event->event, cudaEventDisableTiming));
        *opened = event.release();
    });
}

void close_event(sec_event *event) {
    ignore(cudaSetDevice(event->gpu->index));
    ignore(cudaEventDestroy(event->event));
    delete event;
}

int enqueue_copy(sec_stream *stream, void *to, const void *from, size_t bytes) {
    return on_gpu(*stream->gpu, [&] { copy_bytes(stream->stream, to, from, bytes); });
}

int enqueue_clear(sec_stream *stream, void *data, size_t bytes) {
    return on_gpu(*stream->gpu, [&] { clear_bytes(stream->stream, data, bytes); });
}

int enter_stream(sec_stream *stream, secant_call *call) {
    return on_gpu(*stream->gpu, [&] { call->stream = stream->stream; });
}

/* Throws if a plug-in's runtime cannot work with this driver or this GPU, which says nothing about its kernel. The
 * plug-in may have returned that error as its code, or have left it. */
void require_usable_toolkit(const char *launch_error, int code) {
    for (cudaError_t error : {cudaErrorInsufficientDriver, cudaErrorCallRequiresNewerDriver,
                              cudaErrorUnsupportedPtxVersion, cudaErrorNoKernelImageForDevice}) {
        const char *meaning = cudaGetErrorString(error);
        if (code == int(error) || (launch_error && strcmp(launch_error, meaning) == 0))
            fail(SEC_FAILED, "the plug-in was built for a newer driver or another GPU: %s", meaning);
    }
}

/* Waits for the work of a plug-in's function, which returned `code`, and throws if that work failed. The plug-in may
 * have launched on another stream, or never have asked whether its launch failed, so the whole GPU is waited for. */
void wait_for_plugin(const sec_stream &stream, int code) {
    const char *launch_error = plugin_error();
    require_usable_toolkit(launch_error, code);

    wait_for_pending_sums(stream);
    CHECK(cudaDeviceSynchronize());
    if (launch_error && code == 0) fail(SEC_KERNEL_ERROR, "left a CUDA error: %s", launch_error);
}

int run_kernel(sec_stream *stream, secant_function function, secant_call *call) {
    SEC_TRY(enter_stream(stream, call));
    const int code = function(call);

    const bool own_kernel_failed = sec_code_is_ours(code);
    const bool own_kernel_succeeded = code == 0 && call->user == stream->gpu;
    if (!own_kernel_failed && !own_kernel_succeeded) SEC_TRY(status_of([&] { wait_for_plugin(*stream, code); }));
    return kernel_status(code);
}

int enqueue_record(sec_stream *stream, sec_event *event) {
    return on_gpu(*stream->gpu, [&] { CHECK(cudaEventRecord(event->event, stream->stream)); });
}

int enqueue_wait(sec_stream *stream, sec_event *event) {
    return on_gpu(*stream->gpu, [&] { CHECK(cudaStreamWaitEvent(stream->stream, event->event, 0)); });
}

int enqueue_all_reduce(const sec_reduce_operand *shares, int devices, secant_dtype dtype, int64_t count) {
    return status_of([&] { all_reduce(shares, devices, dtype, count); });
}

/* C++17 has no designated initialisers. */
sec_runtime make_runtime() {
    sec_runtime functions = {};
    functions.alloc = allocate_memory;
    functions.release = release_memory;
    functions.stream_open = open_stream;
    functions.stream_close = close_stream;
    functions.finish = finish_stream;
    functions.event_open = open_event;
    functions.event_close = close_event;
    functions.copy = enqueue_copy;
    functions.clear = enqueue_clear;
    functions.run = run_kernel;
    functions.record = enqueue_record;
    functions.wait = enqueue_wait;
    functions.all_reduce = enqueue_all_reduce;
    functions.enter = enter_stream;
    return functions;
}

} // namespace

const sec_runtime runtime = make_runtime();

} // namespace gpu
