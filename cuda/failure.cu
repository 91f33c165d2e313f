/* From the libraries' statuses to Secant's. */
#include "cuda/gpu.h"

#include <cstdarg>
#include <cstdio>

namespace gpu {

void fail(int status, const char *format, ...) {
    char text[SEC_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    throw failure{status, text};
}

std::string name_of(const char *call) {
    std::string text = call;
    const size_t api = text.find("().");
    if (api < text.find('(') + 1) text.erase(0, api + 3);
    return text.substr(0, text.find('('));
}

/* After one of these, the process can no longer use the GPU. */
static bool is_fault(cudaError_t status) {
    return status == cudaErrorIllegalAddress || status == cudaErrorMisalignedAddress ||
           status == cudaErrorIllegalInstruction || status == cudaErrorInvalidAddressSpace ||
           status == cudaErrorInvalidPc || status == cudaErrorHardwareStackError || status == cudaErrorAssert ||
           status == cudaErrorLaunchFailure || status == cudaErrorLaunchTimeout;
}

void check(cudaError_t status, const char *call) {
    if (status == cudaSuccess) return;
    ignore(cudaGetLastError());
    if (is_fault(status)) fail(SEC_FAULTED, "faulted on the GPU: %s", cudaGetErrorString(status));
    if (status == cudaErrorMemoryAllocation) fail(SEC_FAILED, "out of memory on the GPU, in %s", name_of(call).c_str());
    if (status == cudaErrorNoKernelImageForDevice)
        fail(SEC_FAILED, "this GPU is older than the device code; configure with --with-cuda-arch");
    fail(SEC_FAILED, "%s failed: %s", name_of(call).c_str(), cudaGetErrorString(status));
}

void check_for_fault() {
    const cudaError_t status = cudaGetLastError();
    if (is_fault(status)) check(status, "");
}

} // namespace gpu
