/* The simulated GPUs and their errors. */
#ifndef SEC_SIM_DEVICE_H
#define SEC_SIM_DEVICE_H

#include "cuda_runtime.h"

namespace sim {

enum { MAX_GPUS = 8 };

/* The GPU that cudaSetDevice chose. */
extern int current_gpu;

/* The error of a fault, after which every call fails; until then cudaSuccess. */
extern cudaError_t sticky_error;

/* Returns the number in an environment variable, or `fallback` if it is unset. */
long setting(const char *name, long fallback);

/* Returns a random number below `limit`. SECANT_SIM_SEED chooses the sequence. */
uint64_t random_below(uint64_t limit);

/* Returns the size of each GPU's memory. */
size_t gpu_memory_bytes();

/* Says on standard error which rule was broken, keeps the error for cudaGetLastError, and returns it. */
cudaError_t refuse(cudaError_t error, const char *rule);

/* The same for a rule of cuBLAS, cuDNN or NCCL, which leaves no CUDA error. Returns the library's own `status`. */
template <class status_type> status_type refuse_in_library(status_type status, const char *rule) {
    refuse(cudaSuccess, rule);
    return status;
}

} // namespace sim

#endif
