/* The module's one symbol, and opening its two kinds of device. */
#include "config.h"
#include "cuda/kernels.h"
#include "cuda/product.h"
#include "device/module.h"

#include <cstdio>
#include <cstdlib>

static sec_gpu_link host;

int sec_kernel_status(int code) { return host.kernel_status(code); }

namespace gpu {

const char *plugin_error() { return host.plugin_error(); }

int caught() {
    try {
        throw;
    } catch (const failure &f) {
        return host.set_message("%s", f.message.c_str()), f.status;
    } catch (const std::bad_alloc &) {
        return host.set_message("out of memory"), SEC_FAILED;
    }
}

namespace {

int setting(const char *name, int most, int usual) {
    const char *text = getenv(name);
    if (!text || !*text) return usual;
    if (*text < '0' || *text > '0' + most || text[1])
        fail(SEC_FAILED, "%s must be from 0 to %d, not %s", name, most, text);
    return *text - '0';
}

/* The place of this process among the MPI ranks on its machine. */
int local_rank() {
    for (const char *name :
         {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"})
        if (const char *text = getenv(name)) return int(strtoul(text, nullptr, 10) % 1024);
    return 0;
}

int count_gpus(const char *name) {
    int count = 0, driver = 0;
    CHECK(cudaDriverGetVersion(&driver));
    if (!driver) fail(SEC_ABSENT, "device %s is absent: this machine has no NVIDIA driver", name);
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver)
        fail(SEC_ABSENT, "device %s is absent: the driver is for CUDA %d, and this build needs CUDA %d", name,
             driver / 1000, CUDART_VERSION / 1000);
    if (status != cudaSuccess) fail(SEC_ABSENT, "device %s is absent: %s", name, cudaGetErrorString(status));
    return count;
}

/* Copies between GPUs then need not pass through the host. Only GPUs that are in use get a context. */
void meet_peers(int index) {
    static std::vector<int> opened;
    for (int other : opened)
        if (other == index) return;
    for (int other : opened)
        for (int from : {other, index}) {
            int can = 0;
            CHECK(cudaSetDevice(from));
            CHECK(cudaDeviceCanAccessPeer(&can, from, other + index - from));
            const cudaError_t status = can ? cudaDeviceEnablePeerAccess(other + index - from, 0) : cudaSuccess;
            if (status == cudaErrorPeerAccessAlreadyEnabled || status == cudaErrorTooManyPeers)
                ignore(cudaGetLastError());
            else
                check(status, "cudaDeviceEnablePeerAccess");
        }
    opened.push_back(index);
}

void adopt(context &gpu, kernel_list &list) {
    for (secant_kernel &kernel : list) {
        kernel.user = &gpu;
        if (!gpu.tf32 || kernel.dtype != SECANT_F32) kernel.flags &= ~uint32_t(SECANT_TF32);
    }
}

void describe(const context &gpu, const std::string &kernels) {
    sec_device *device = gpu.device;
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    cudaDeviceProp about;
    int driver;
    CHECK(cudaGetDeviceProperties(&about, gpu.index));
    CHECK(cudaDriverGetVersion(&driver));
    snprintf(device->note, sizeof device->note, "%.60s, TF32 %s%s%.4s", about.name, gpu.tf32 ? "on" : "off",
             override ? ", NVIDIA_TF32_OVERRIDE=" : "", override ? override : "");
    snprintf(device->description, sizeof device->description,
             "%.20s on %.100s, sm_%d%d, %.0f GiB, driver for CUDA %d.%d", kernels.c_str(), device->note, about.major,
             about.minor, double(about.totalGlobalMem) / (1 << 30), driver / 1000, driver % 1000 / 10);
}

void close_gpu(sec_device *device) {
    context *gpu = &context_of(device);
    ignore(cudaSetDevice(gpu->index));
    close_lanes(*gpu);
    delete gpu;
}

/* With no number, a device is GPU 0, or under MPI the rank's own. */
void open_gpu(sec_device *device, bool with_cudnn) {
    const int count = count_gpus(device->name);
    if (device->index >= count || !count)
        fail(SEC_ABSENT, "device %s is absent: this machine has %d GPU%s", device->name, count, count == 1 ? "" : "s");
    if (device->index < 0) {
        device->index = local_rank() % count;
        snprintf(device->name, sizeof device->name, "%s:%d", with_cudnn ? "cudnn" : "cuda", device->index);
    }
    auto gpu = std::make_unique<context>();
    gpu->device = device;
    gpu->index = device->index;
    gpu->tf32 = setting("SECANT_TF32", 1, 0);
    gpu->recipe = setting("SECANT_CUDA_RECIPE", GRAPH, GRAPH);
    meet_peers(gpu->index);
    CHECK(cudaSetDevice(gpu->index));
    for (auto list : {list_rows, list_dense, list_lstms, list_losses, list_updates}) list(gpu->own);
    adopt(*gpu, gpu->own);
    describe(*gpu, with_cudnn ? open_cudnn(*gpu) : "own kernels");
    if (with_cudnn) list_cudnn(gpu->cudnn);
    adopt(*gpu, gpu->cudnn);
    device->context = gpu.release();
}

template <bool with_cudnn> int open(sec_device *device) {
    return guarded([&] { open_gpu(device, with_cudnn); });
}

template <kernel_list context::*list> const secant_kernel *kernel_at(const sec_device *device, int index) {
    const kernel_list &kernels = context_of(device).*list;
    return size_t(index) < kernels.size() ? &kernels[size_t(index)] : nullptr;
}

const sec_backend cuda = {"cuda",  "cuda", SECANT_F32, &runtime, open<false>, close_gpu, kernel_at<&context::own>,
                          nullptr, true};
const sec_backend cudnn = {"cudnn", "cuda", SECANT_F32, &runtime, open<true>, close_gpu, kernel_at<&context::cudnn>,
                           &cuda,   true};

} // namespace
} // namespace gpu

/* cuDNN's RNN repeats its bits only with one size of cuBLAS workspace, which is read at the first CUDA call. */
extern "C" __attribute__((visibility("default"))) int secant_gpu_link(const char *version, sec_gpu_link *link) {
    if (strcmp(version, PACKAGE_VERSION) != 0) return SEC_FAILED;
    setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);
    link->cuda = &gpu::cuda;
    link->cudnn = &gpu::cudnn;
    host = *link;
    return 0;
}
