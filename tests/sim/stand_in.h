/* What the stand-ins for cuBLAS, cuDNN and NCCL share. They compute on the host, in the streams of the emulator, and
 * enforce the rules of the real libraries. They are test equipment, and are never installed. */
#ifndef SEC_SIM_STAND_IN_H
#define SEC_SIM_STAND_IN_H

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace sim {

/* Returns the number in an environment variable, or `fallback` if it is unset. */
long setting(const char *name, long fallback);

int current_gpu();

/* Returns a stream's GPU, or -1 if it is no stream. */
int gpu_of(cudaStream_t stream);

bool is_capturing(cudaStream_t stream);

/* Returns the host's pointer to some bytes that lie in one allocation of a GPU, or nullptr. */
void *bytes_on(int gpu, const void *data, size_t bytes);

template <class T> T *elements_on(int gpu, const T *data, size_t count) {
    return static_cast<T *>(bytes_on(gpu, data, count * sizeof(T)));
}

/* Work returns nullptr, or a rule that has been broken, which is then a fault. */
using work = std::function<const char *()>;

/* Enqueues work that stands in several streams at once, and returns whether that succeeded. */
bool enqueue(const std::vector<cudaStream_t> &streams, work run);

/* Says on standard error which rule was broken. */
void tell_broken_rule(const char *rule);

/* Does that, and returns the library's own `status`. */
template <class status_type> status_type refuse(status_type status, const char *rule) {
    tell_broken_rule(rule);
    return status;
}

} // namespace sim

#endif
