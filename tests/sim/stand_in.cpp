#include "stand_in.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>

extern "C" {
#include "emu/stand_in.h"
}

namespace sim {

long setting(const char *name, long fallback) {
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : fallback;
}

int current_gpu() {
    int gpu = -1;
    cudaGetDevice(&gpu);
    return gpu;
}

int gpu_of(cudaStream_t stream) {
    return stream ? secant_emu_stream_gpu(stream) : -1;
}

bool is_capturing(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(stream, &status);
    return status != cudaStreamCaptureStatusNone;
}

void *bytes_on(int gpu, const void *data, size_t bytes) {
    return secant_emu_bytes(data, bytes, gpu);
}

bool enqueue(const std::vector<cudaStream_t> &streams, work run) {
    const std::vector<void *> handles(streams.begin(), streams.end());
    const auto call = [](void *context) { return (*static_cast<work *>(context))(); };
    const auto release = [](void *context) { delete static_cast<work *>(context); };
    return secant_emu_enqueue(handles.data(), int(handles.size()), call, release, new work(std::move(run))) == 0;
}

void tell_broken_rule(const char *rule) {
    fprintf(stderr, "stand-in: %s\n", rule);
}

} // namespace sim

/* The linker puts this in dlopen's place in the GPU module. It finds the stand-ins, unless SECANT_SIM_HIDE names the
 * library. */
extern "C" void *__wrap_dlopen(const char *name, int flags) {
    const char *hidden = getenv("SECANT_SIM_HIDE");
    if (hidden && strstr(name, hidden)) return dlopen("/no/such/library", flags);

    static const char marker = 0;
    Dl_info this_library;
    dladdr(&marker, &this_library);
    return dlopen(this_library.dli_fname, flags);
}
