/* What the simulator's files share. */
#ifndef SEC_SIM_SIM_H
#define SEC_SIM_SIM_H

#include "cuda_runtime.h"

#include <initializer_list>

namespace sim {

enum { MOST_GPUS = 8 };

/* device.cpp */
extern int current;
extern cudaError_t sticky; /* a fault, after which every call fails */
long setting(const char *name, long usual);
uint64_t random(uint64_t below);

/* Says on standard error which rule was broken, and keeps the error for cudaGetLastError. */
cudaError_t refuse(cudaError_t error, const char *why);

/* memory.cpp. The GPU that has all these bytes in one allocation, or -1. */
int owner(const void *address, size_t bytes = 1);
bool is_stray(uintptr_t word, int gpu);

/* Memory faults unless its GPU's bit is set here, so neither the host nor another GPU can touch it. */
void expose(unsigned gpus);

/* streams.cpp. Work runs late: only once the host waits, and in any order that streams and events allow. */
int gpu_of(cudaStream_t stream);
cudaError_t enqueue(cudaStream_t stream, unsigned gpus, std::function<void()> work);

/* One piece of work that stands in several streams at once. */
cudaError_t enqueue_joint(const std::vector<cudaStream_t> &streams, std::function<void()> work);
bool is_capturing();

/* blocks.cpp. A fault inside becomes `sticky`. */
void run_guarded(const std::function<void()> &work);

} // namespace sim

#endif
