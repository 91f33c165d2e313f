/* Turns the CUDA runtime's errors into Secant's statuses and messages. */
#include "cuda/failure.h"

#include <cstdarg>
#include <cstdio>

namespace gpu {

void fail(int status, const char *format, ...) {
    char message[SEC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    throw failure{status, message};
}

std::string function_name(const char *call) {
    const std::string table_access = "().";
    std::string text = call;

    const size_t parenthesis = text.find('(');
    if (parenthesis != std::string::npos && text.find(table_access) == parenthesis)
        text.erase(0, parenthesis + table_access.size());
    return text.substr(0, text.find('('));
}

/* cudaErrorContained and cudaErrorTensorMemoryLeak, which CUDA has had only since 12.8. */
enum { CONTAINED_ERROR = 226, TENSOR_MEMORY_LEAK = 721 };

/* Tells whether an error is one after which the process can no longer use the GPU. */
static bool is_fault(cudaError_t status) {
    switch (status) {
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorHardwareStackError:
    case cudaErrorAssert:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice: return true;
    default: return int(status) == CONTAINED_ERROR || int(status) == TENSOR_MEMORY_LEAK;
    }
}

void check(cudaError_t status, const char *call) {
    if (status == cudaSuccess) return;
    ignore(cudaGetLastError()); /* resets it, so that it is not reported again */

    if (is_fault(status)) fail(SEC_FAULTED, "faulted on the GPU: %s", cudaGetErrorString(status));
    if (status == cudaErrorMemoryAllocation)
        fail(SEC_FAILED, "out of memory on the GPU, in %s", function_name(call).c_str());
    if (status == cudaErrorNoKernelImageForDevice)
        fail(SEC_FAILED, "this GPU is older than the device code; configure with --with-cuda-arch");
    fail(SEC_FAILED, "%s failed: %s", function_name(call).c_str(), cudaGetErrorString(status));
}

/* Each library has a runtime of its own, so ours learns of a fault only when it next talks to the GPU. */
void check_for_fault() {
    const cudaError_t status = cudaDeviceSynchronize();
    if (is_fault(status)) check(status, "");
}

} // namespace gpu
