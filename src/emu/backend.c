/* The device `emu`, which has no kernels of its own, and the function through which Secant links to this module. */
#include "config.h"
#include "core/text.h"
#include "emu/machine/limits.h"
#include "emu/runtime/copies.h"
#include "emu/runtime/devices.h"
#include "emu/runtime/errors.h"
#include "emu/runtime/imports.h"
#include "emu/runtime/kernels.h"
#include "emu/runtime/memory.h"
#include "emu/runtime/queue.h"
#include "emu/runtime/streams.h"

/* The module has a message of its own, so one for the program is set through this. */
static sec_emulator_host host;

static int failure(int status, const char *message) {
    host.set_message("%s", message);
    return status;
}

static int status_of(emu_error error) {
    if (!error) return 0;

    cudaGetLastError();
    return failure(error == EMU_LAUNCH_FAILURE ? SEC_FAULTED : SEC_FAILED, cudaGetErrorString(error));
}

static int gpu_of(const sec_device *device) {
    return SEC_MAX(device->index, 0);
}

static emu_stream *own(sec_stream *stream) {
    return (emu_stream *)stream;
}

static int allocate(sec_device *device, size_t bytes, sec_place place, void **data) {
    cudaSetDevice(gpu_of(device));
    if (place == SEC_ON_HOST) return status_of(cudaMallocHost(data, SEC_MAX(bytes, 1)));
    return status_of(cudaMalloc(data, SEC_MAX(bytes, 1)));
}

static void release(sec_device *device, sec_place place, void *data) {
    (void)device;
    (void)place;
    cudaFree(data);
}

static int open_stream(sec_device *device, sec_stream **stream) {
    cudaSetDevice(gpu_of(device));
    return status_of(cudaStreamCreateWithFlags((emu_stream **)stream, EMU_STREAM_NON_BLOCKING));
}

static void close_stream(sec_stream *stream) {
    cudaStreamDestroy(own(stream));
}

static int finish(sec_stream *stream) {
    return status_of(cudaStreamSynchronize(own(stream)));
}

static int open_event(sec_device *device, sec_event **event) {
    cudaSetDevice(gpu_of(device));
    return status_of(cudaEventCreate((emu_event **)event));
}

static void close_event(sec_event *event) {
    cudaEventDestroy((emu_event *)event);
}

static int copy(sec_stream *stream, void *to, const void *from, size_t bytes) {
    return status_of(cudaMemcpyAsync(to, from, bytes, EMU_ANY_DIRECTION, own(stream)));
}

static int clear(sec_stream *stream, void *data, size_t bytes) {
    return status_of(cudaMemsetAsync(data, 0, bytes, own(stream)));
}

static int enter(sec_stream *stream, secant_call *call) {
    call->stream = stream;
    return status_of(cudaSetDevice(own(stream)->gpu));
}

/* The plug-in may have launched on another stream, or never have asked whether its launch failed. */
static int run(sec_stream *stream, secant_function function, secant_call *call) {
    SEC_TRY(enter(stream, call));
    const int code = function(call);

    const emu_error left = cudaGetLastError();
    SEC_TRY(status_of(emu_run_gpu(own(stream)->gpu)));
    if (!left || code != 0) return host.kernel_status(code);

    host.set_message("left a CUDA error: %s", cudaGetErrorString(left));
    return SEC_KERNEL_ERROR;
}

static int record(sec_stream *stream, sec_event *event) {
    return status_of(cudaEventRecord((emu_event *)event, own(stream)));
}

static int wait_for(sec_stream *stream, sec_event *event) {
    return status_of(cudaStreamWaitEvent(own(stream), (emu_event *)event, 0));
}

/* Only training needs all_reduce, and that needs kernels. */
static const sec_runtime runtime = {
    .alloc = allocate,
    .release = release,
    .stream_open = open_stream,
    .stream_close = close_stream,
    .finish = finish,
    .event_open = open_event,
    .event_close = close_event,
    .copy = copy,
    .clear = clear,
    .run = run,
    .record = record,
    .wait = wait_for,
    .enter = enter,
};

static int open_device(sec_device *device) {
    if (gpu_of(device) >= emu_gpu_count()) {
        host.set_message("device %s is absent: SECANT_EMU_GPUS, which is 1 by default, gives %d", device->name,
                         emu_gpu_count());
        return SEC_ABSENT;
    }

    SEC_PRINT(device->note, EMU_GPU_NAME);
    SEC_PRINT(device->description, "runs CUDA plug-ins on " EMU_GPU_NAME ", if it is asked for by name");
    device->architecture = EMU_ARCHITECTURE;
    return 0;
}

static const secant_kernel *no_kernel(const sec_device *device, int index) {
    (void)device;
    (void)index;
    return NULL;
}

static const sec_backend backend = {
    .name = "emu",
    .kind = "cuda",
    .dtype = SECANT_F32,
    .runtime = &runtime,
    .open = open_device,
    .kernel = no_kernel,
};

static int adopt(const void *address) {
    return emu_bind_imports(address) ? failure(SEC_FAILED, sec_message()) : 0;
}

static int view(const sec_emulated_tensor *tensor, void **address) {
    emu_region *viewed = emu_region_with((uintptr_t)tensor->data, tensor->bytes);
    if (!viewed) return failure(SEC_FAILED, "a tensor lies outside the emulator's memory");

    emu_region *region = emu_region_with((uintptr_t)*address, tensor->bytes);
    if (!region || region->viewed != viewed) {
        uint8_t *bytes = viewed->bytes + emu_region_offset(viewed, (uintptr_t)tensor->data);
        region = emu_region_open(EMU_VIEW, viewed->gpu, bytes, tensor->bytes);
        if (!region) return failure(SEC_FAILED, sec_message());

        region->viewed = viewed;
        viewed->views++;
    }

    emu_region_describe(region, tensor);
    *address = emu_pointer(emu_region_address(region));
    return 0;
}

/* Work that a fault has left behind is dropped first. */
static void watch(const sec_emulator_watcher *watcher) {
    for (int gpu = 0; gpu < emu_gpu_count() && emu_sticky_error(); gpu++) emu_run_gpu(gpu);
    emu_set_watcher(watcher);
}

static const sec_emulator emulator = {
    .backend = &backend,
    .adopt = adopt,
    .view = view,
    .watch = watch,
    .take_remarks = emu_take_remarks,
};

EMU_EXPORT const sec_emulator *secant_emu_link(const char *version, const sec_emulator_host *program) {
    if (strcmp(version, PACKAGE_VERSION) != 0) return NULL;

    host = *program;
    return &emulator;
}
