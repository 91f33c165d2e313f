/* The simulated GPUs and their errors. SECANT_SIM_GPUS says how many there are, and SECANT_SIM_MEMORY how many MiB
 * each one has. */
#include "device.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

namespace sim {

int current_gpu;
cudaError_t sticky_error;
static cudaError_t last_error;

long setting(const char *name, long fallback) {
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : fallback;
}

/* A linear congruential generator, of which only the upper half is used. */
uint64_t random_below(uint64_t limit) {
    static uint64_t state = uint64_t(setting("SECANT_SIM_SEED", 1));
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 32) * limit >> 32;
}

size_t gpu_memory_bytes() {
    return size_t(setting("SECANT_SIM_MEMORY", 16384)) << 20;
}

cudaError_t refuse(cudaError_t error, const char *rule) {
    fprintf(stderr, "simulator: %s\n", rule);
    last_error = error;
    return error;
}

void *sim_dlopen(const char *name, int flags) noexcept {
    const char *hidden = getenv("SECANT_SIM_HIDE");
    if (hidden && strstr(name, hidden)) return dlopen("/no/such/library", flags);

    Dl_info this_library;
    dladdr(&last_error, &this_library);
    return dlopen(this_library.dli_fname, flags);
}

} // namespace sim

using namespace sim;

static int gpu_count() {
    return int(setting("SECANT_SIM_GPUS", 3));
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = gpu_count();
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetLastError() {
    if (sticky_error) return sticky_error;

    const cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaSetDevice(int gpu) {
    static const int count = gpu_count();
    if (gpu < 0 || gpu >= count) return refuse(cudaErrorInvalidDevice, "there is no such GPU");

    current_gpu = gpu;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    *properties = {};
    snprintf(properties->name, sizeof properties->name, "a simulated GPU");
    properties->major = 8;
    properties->totalGlobalMem = gpu_memory_bytes();
    return sticky_error;
}

/* Peer access speeds copies up, but kernels stay confined to their own GPU, which is stricter than hardware. */
cudaError_t cudaDeviceCanAccessPeer(int *is_possible, int gpu, int peer) {
    *is_possible = gpu != peer;
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
    return peer == current_gpu ? cudaErrorInvalidDevice : cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    default: return "a rule of CUDA was broken";
    }
}
