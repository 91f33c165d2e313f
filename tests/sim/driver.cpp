/* A stand-in for the few calls of the driver's API with which the bundle runs the tests of instructions on a card. */
#include <cuda.h>

#include <cstdio>
#include <cstring>
#include <vector>

extern "C" {
#include "emu/direct.h"
}

namespace {

/* There is one of each at a time. */
std::vector<char> allocation;
void *loaded_module;
const char KERNEL_NAME[] = "run_case";

CUresult success_if(bool holds) {
    return holds ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

bool is_allocation(CUdeviceptr address, size_t bytes) {
    return address == CUdeviceptr(allocation.data()) && bytes == allocation.size();
}

} // namespace

CUresult cuInit(unsigned flags) {
    return success_if(flags == 0);
}

CUresult cuGetErrorName(CUresult, const char **name) {
    *name = "CUDA_ERROR_INVALID_VALUE";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return success_if(ordinal == 0);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    snprintf(name, size_t(size), "an emulated GPU");
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
    *context = reinterpret_cast<CUcontext>(&allocation);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    return success_if(context == reinterpret_cast<CUcontext>(&allocation));
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    sec_emulator_report report = {};
    loaded_module = secant_emu_load(static_cast<const char *>(image), &report);
    *module = static_cast<CUmodule>(loaded_module);
    return success_if(loaded_module != nullptr);
}

CUresult cuModuleUnload(CUmodule module) {
    secant_emu_unload(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    *kernel = reinterpret_cast<CUfunction>(module);
    return success_if(strcmp(name, KERNEL_NAME) == 0);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    allocation.resize(bytes);
    *address = CUdeviceptr(allocation.data());
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    return success_if(is_allocation(address, allocation.size()));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    if (is_allocation(to, bytes)) memcpy(allocation.data(), from, bytes);
    return success_if(is_allocation(to, bytes));
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    if (is_allocation(from, bytes)) memcpy(to, allocation.data(), bytes);
    return success_if(is_allocation(from, bytes));
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream, void **parameters,
                        void **) {
    const int32_t first_tensor = 0;
    const sec_emulated_tensor memory = {allocation.data(), allocation.size(), "memory", 1, 0, 0};

    secant_emu_launch launch = {};
    launch.kernel = KERNEL_NAME;
    launch.grid[0] = grid_x;
    launch.grid[1] = grid_y;
    launch.grid[2] = grid_z;
    launch.block[0] = block_x;
    launch.block[1] = block_y;
    launch.block[2] = block_z;
    launch.shared_bytes = shared_bytes;
    launch.argument = static_cast<const uint64_t *>(parameters[0]);
    launch.tensor_of_argument = &first_tensor;
    launch.arguments = 1;
    launch.tensor = &memory;
    launch.tensors = 1;

    sec_emulator_report report = {};
    return success_if(secant_emu_run(kernel, &launch, &report) == SEC_EMULATOR_IS_SILENT);
}
