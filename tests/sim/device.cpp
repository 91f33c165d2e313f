/* The simulated GPUs and their errors. SECANT_SIM_GPUS says how many there are. */
#include "sim.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

namespace sim {

int current;
cudaError_t sticky;
static cudaError_t last;

long setting(const char *name, long usual) {
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : usual;
}

uint64_t random(uint64_t below) {
    static uint64_t state = uint64_t(setting("SECANT_SIM_SEED", 1));
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 32) * below >> 32;
}

cudaError_t refuse(cudaError_t error, const char *why) {
    fprintf(stderr, "simulator: %s\n", why);
    return last = error;
}

void *sim_dlopen(const char *name, int flags) noexcept {
    const char *hidden = getenv("SECANT_SIM_HIDE");
    Dl_info self;
    dladdr(&last, &self);
    return dlopen(hidden && strstr(name, hidden) ? "/no/such/library" : self.dli_fname, flags);
}

} // namespace sim

using namespace sim;

static int gpus() { return int(setting("SECANT_SIM_GPUS", 3)); }

cudaError_t cudaDriverGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int *count) { return (*count = gpus()) ? cudaSuccess : cudaErrorNoDevice; }
cudaError_t cudaGetLastError() { return sticky ? sticky : std::exchange(last, cudaSuccess); }

cudaError_t cudaSetDevice(int gpu) {
    static const int count = gpus();
    if (gpu < 0 || gpu >= count) return refuse(cudaErrorInvalidDevice, "there is no such GPU");
    return current = gpu, cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *about, int) {
    size_t left;
    *about = {};
    snprintf(about->name, sizeof about->name, "a simulated GPU");
    about->major = 8;
    return cudaMemGetInfo(&left, &about->totalGlobalMem);
}

/* Peer access speeds copies up, but kernels stay confined to their own GPU, which is stricter than hardware. */
cudaError_t cudaDeviceCanAccessPeer(int *can, int gpu, int peer) { return *can = gpu != peer, cudaSuccess; }
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
    return peer == current ? cudaErrorInvalidDevice : cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorIllegalAddress         ? "an illegal memory access was encountered"
           : error == cudaErrorNoDevice             ? "no CUDA-capable device is detected"
           : error == cudaErrorInvalidConfiguration ? "invalid configuration argument"
                                                    : "a rule of CUDA was broken";
}
