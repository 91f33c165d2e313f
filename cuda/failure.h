/* Failures inside the GPU module. They are thrown, and become a status where they would leave it (see host_link.h). */
#ifndef SEC_CUDA_FAILURE_H
#define SEC_CUDA_FAILURE_H

#include <cuda_runtime.h>

#include <string>

extern "C" {
#include "core/status.h"
}

namespace gpu {

struct failure {
    int status; /* one of core/status.h */
    std::string message;
};

/* Throws a failure. */
[[noreturn]] void fail(int status, const char *format, ...) SEC_PRINTF(2);

/* Throws unless a call of the CUDA runtime succeeded. `call` is its source text, or a few words that describe it.
 * The files that use cuBLAS, cuDNN and NCCL overload this for those libraries' statuses. */
void check(cudaError_t status, const char *call);
#define CHECK(call) check(call, #call)

/* Throws if device code has faulted. A fault is sticky and makes a library's next call fail in that library's own
 * words, so it is asked for before those words are reported. */
void check_for_fault();

/* Returns the name of the function in a call's source text: cudnnCreate, for `cudnn().cudnnCreate(&handle)`. */
std::string function_name(const char *call);

/* Drops a status during clean-up, where nobody is left to tell. A failure that matters is sticky, and shows at the
 * next call. */
template <class status> void ignore(status) {}

} // namespace gpu

#endif
