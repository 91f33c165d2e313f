/* The simulator's streams. Work runs late: only once the host waits, and in any order that streams and events allow. */
#ifndef SEC_SIM_STREAMS_H
#define SEC_SIM_STREAMS_H

#include "cuda_runtime.h"

namespace sim {

/* Returns a stream's GPU, or -1 if it is no stream. */
int gpu_of(cudaStream_t stream);

/* Enqueues work, which may touch the memory of the GPUs whose bits are set in `gpu_mask`. */
cudaError_t enqueue(cudaStream_t stream, unsigned gpu_mask, std::function<void()> work);

/* Enqueues one piece of work that stands in several streams at once, and may touch the memory of all their GPUs. */
cudaError_t enqueue_joint(const std::vector<cudaStream_t> &streams, std::function<void()> work);

/* Tells whether a graph is being captured. */
bool is_capturing();

} // namespace sim

#endif
