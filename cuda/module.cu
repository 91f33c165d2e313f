/* The GPU module's one exported symbol, and the opening of its two kinds of device: cuda:N, which has our own kernels,
 * and cudnn:N, which has cuDNN's LSTM. */
#include "config.h"
#include "cuda/cudnn/lstm.h"
#include "cuda/cudnn/mixed.h"
#include "cuda/dense.h"
#include "cuda/failure.h"
#include "cuda/host_link.h"
#include "cuda/losses.h"
#include "cuda/lstm/schedule.h"
#include "cuda/memory.h"
#include "cuda/product.h"
#include "cuda/rows.h"
#include "cuda/runtime.h"
#include "cuda/update.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace gpu {
namespace {

enum device_kind { OWN_KERNELS, CUDNN_KERNELS };

/* A new file of kernels is one row here. */
constexpr void (*KERNEL_FILES[])(kernel_list &) = {
    list_row_kernels, list_dense_kernels, list_lstm_kernels, list_loss_kernels, list_update_kernels,
};

/* CUDA numbers its versions as 1000 major + 10 minor. */
int major_version(int cuda_version) {
    return cuda_version / 1000;
}

int minor_version(int cuda_version) {
    return cuda_version % 1000 / 10;
}

/* Returns the value of an environment variable that holds one digit, or `fallback` if it is unset or empty. */
int digit_setting(const char *name, int maximum, int fallback) {
    const char *text = getenv(name);
    if (!text || !*text) return fallback;

    const int digit = text[0] - '0';
    if (digit < 0 || digit > maximum || text[1] != '\0')
        fail(SEC_FAILED, "%s must be from 0 to %d, not %s", name, maximum, text);
    return digit;
}

/* Returns the place of this process among the MPI ranks on its machine, or 0 without MPI. */
int local_mpi_rank() {
    const unsigned long rank_limit = 1024; /* keeps any text within an int */
    for (const char *name :
         {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}) {
        const char *text = getenv(name);
        if (text) return int(strtoul(text, nullptr, 10) % rank_limit);
    }
    return 0;
}

/* Returns the number of GPUs, or says why the named device is absent. */
int count_gpus(const char *device_name) {
    int driver_version = 0;
    CHECK(cudaDriverGetVersion(&driver_version));
    if (driver_version == 0) fail(SEC_ABSENT, "device %s is absent: this machine has no NVIDIA driver", device_name);

    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver)
        fail(SEC_ABSENT, "device %s is absent: the driver is for CUDA %d, and this build needs CUDA %d", device_name,
             major_version(driver_version), major_version(CUDART_VERSION));
    if (status != cudaSuccess) fail(SEC_ABSENT, "device %s is absent: %s", device_name, cudaGetErrorString(status));
    return count;
}

/* Makes sure that the device's GPU exists. A device with no number is given GPU 0, or under MPI the rank's own. */
void choose_gpu(sec_device *device) {
    const int count = count_gpus(device->name);
    if (count == 0 || device->index >= count)
        fail(SEC_ABSENT, "device %s is absent: this machine has %d GPU%s", device->name, count, count == 1 ? "" : "s");

    if (device->index < 0) {
        device->index = local_mpi_rank() % count;
        snprintf(device->name, sizeof device->name, "%s:%d", device->backend->name, device->index);
    }
}

/* Lets one GPU reach another's memory, if the hardware allows it. */
void enable_peer_access(int gpu_index, int peer_index) {
    int is_possible = 0;
    CHECK(cudaSetDevice(gpu_index));
    CHECK(cudaDeviceCanAccessPeer(&is_possible, gpu_index, peer_index));
    if (!is_possible) return;

    const cudaError_t status = cudaDeviceEnablePeerAccess(peer_index, 0);
    if (status == cudaErrorPeerAccessAlreadyEnabled || status == cudaErrorTooManyPeers)
        ignore(cudaGetLastError());
    else
        check(status, "cudaDeviceEnablePeerAccess");
}

/* Connects a GPU with those that were opened before it, so that copies between them need not pass through the host.
 * Other GPUs are left alone, since enabling access would give them a CUDA context. */
void connect_to_opened_gpus(int gpu_index) {
    static std::vector<int> opened;
    if (std::find(opened.begin(), opened.end(), gpu_index) != opened.end()) return;

    for (int earlier : opened) {
        enable_peer_access(earlier, gpu_index);
        enable_peer_access(gpu_index, earlier);
    }
    opened.push_back(gpu_index);
}

/* Points each kernel to its device, and leaves it the flag SECANT_TF32 only if it will use TF32. One that takes
 * its products in bf16 declares that instead. */
void bind_kernels(context &gpu, kernel_list &kernels) {
    for (secant_kernel &kernel : kernels) {
        kernel.user = &gpu;
        const bool has_f32_products = (kernel.flags & SECANT_TF32) && kernel.dtype == SECANT_F32;
        if (has_f32_products && gpu.device->has_bf16_products) kernel.precision = "bf16";

        const bool may_use_tf32 = has_f32_products && gpu.tf32 && !kernel.precision;
        if (!may_use_tf32) kernel.flags &= ~uint32_t(SECANT_TF32);
    }
}

/* Writes the device's note, which every result repeats, and its description. `kernel_source` says whose kernels run. */
void describe_device(const context &gpu, const std::string &kernel_source) {
    cudaDeviceProp properties;
    int driver_version;
    CHECK(cudaGetDeviceProperties(&properties, gpu.index));
    CHECK(cudaDriverGetVersion(&driver_version));

    sec_device *device = gpu.device;
    const char *tf32_override = getenv("NVIDIA_TF32_OVERRIDE");
    const char *products = device->has_bf16_products ? "bf16 products, " : "";
    const char *tf32 = gpu.tf32 ? "on" : "off";
    snprintf(device->note, sizeof device->note, "%.60s, %sTF32 %s%s%.4s", properties.name, products, tf32,
             tf32_override ? ", NVIDIA_TF32_OVERRIDE=" : "", tf32_override ? tf32_override : "");
    snprintf(device->description, sizeof device->description,
             "%.20s on %.100s, sm_%d%d, %.0f GiB, driver for CUDA %d.%d", kernel_source.c_str(), device->note,
             properties.major, properties.minor, double(properties.totalGlobalMem) / BYTES_PER_GIB,
             major_version(driver_version), minor_version(driver_version));
    device->architecture = 10 * properties.major + properties.minor;
}

/* A cudnn device has our own kernels too, which training falls back on. */
void open_gpu(sec_device *device, device_kind kind) {
    choose_gpu(device);

    auto gpu = std::make_unique<context>();
    gpu->device = device;
    gpu->index = device->index;
    gpu->tf32 = digit_setting("SECANT_TF32", 1, 0);
    gpu->recipe = digit_setting("SECANT_CUDA_RECIPE", WHOLE_RECIPE, WHOLE_RECIPE);
    connect_to_opened_gpus(gpu->index);
    CHECK(cudaSetDevice(gpu->index));

    for (auto list_kernels : KERNEL_FILES) list_kernels(gpu->own_kernels);
    bind_kernels(*gpu, gpu->own_kernels);

    std::string kernel_source = "own kernels";
    if (kind == CUDNN_KERNELS) {
        kernel_source = open_cudnn(*gpu);
        list_cudnn_kernels(gpu->cudnn_kernels);
        if (device->has_bf16_products) replace_f32_by_bf16(gpu->cudnn_kernels);
        bind_kernels(*gpu, gpu->cudnn_kernels);
    }

    describe_device(*gpu, kernel_source);
    device->context = gpu.release();
}

template <device_kind kind> int open_device(sec_device *device) {
    return status_of([&] { open_gpu(device, kind); });
}

void close_device(sec_device *device) {
    context *gpu = &context_of(device);
    ignore(cudaSetDevice(gpu->index));
    close_blas_streams(*gpu);
    delete gpu;
}

template <device_kind kind> const secant_kernel *kernel_at(const sec_device *device, int index) {
    const context &gpu = context_of(device);
    const kernel_list &kernels = kind == CUDNN_KERNELS ? gpu.cudnn_kernels : gpu.own_kernels;
    return size_t(index) < kernels.size() ? &kernels[size_t(index)] : nullptr;
}

template <device_kind kind> sec_backend make_backend(const char *name, const sec_backend *fallback) {
    sec_backend backend = {};
    backend.name = name;
    backend.kind = "cuda";
    backend.dtype = SECANT_F32;
    backend.runtime = &runtime;
    backend.open = open_device<kind>;
    backend.close = close_device;
    backend.kernel = kernel_at<kind>;
    backend.fallback = fallback;
    backend.fuses = true;
    return backend;
}

const sec_backend cuda_backend = make_backend<OWN_KERNELS>("cuda", nullptr);
const sec_backend cudnn_backend = make_backend<CUDNN_KERNELS>("cudnn", &cuda_backend);

} // namespace
} // namespace gpu

/* Takes the program's functions from `link`, and puts the module's back ends there. Both must be of one version. */
extern "C" __attribute__((visibility("default"))) int secant_gpu_link(const char *version, sec_gpu_link *link) {
    if (strcmp(version, PACKAGE_VERSION) != 0) return SEC_FAILED;

    /* cuDNN's RNN repeats its bits only with one size of cuBLAS workspace, which is read at the first CUDA call. */
    setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);

    link->cuda = &gpu::cuda_backend;
    link->cudnn = &gpu::cudnn_backend;
    gpu::link_to_host(*link);
    return 0;
}
