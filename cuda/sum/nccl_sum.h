/* Sums over several GPUs through NCCL. */
#ifndef SEC_CUDA_SUM_NCCL_SUM_H
#define SEC_CUDA_SUM_NCCL_SUM_H

#include "cuda/context.h"

struct ncclComm;

namespace gpu {

/* The NCCL communicators of some GPUs, all in this process. In a build without NCCL they never connect. */
class nccl_communicators {
    std::vector<ncclComm *> communicators; /* one for each GPU, or none */
    const char *refusal = nullptr;
    bool is_aborted = false;

    void abort_all();

  public:
    nccl_communicators() = default;
    nccl_communicators(const nccl_communicators &) = delete;
    ~nccl_communicators();

    /* Tries to connect some distinct GPUs. It is no failure if NCCL is absent or does not start. */
    void connect(const std::vector<int> &gpu_indices);

    /* Enqueues an all-reduce in place, of one share for each connected GPU. */
    void sum(const sec_reduce_operand *shares, secant_dtype dtype, int64_t count);

    /* Polls a stream until it is idle. If a sum fails or takes too long, aborts the communicators and throws. */
    void wait_for(cudaStream_t stream);

    bool is_connected() const {
        return !communicators.empty();
    }

    /* Tells whether a sum has failed, after which no other can be made. */
    bool has_failed() const {
        return is_aborted;
    }

    /* Returns NCCL's reason if it was there and did not start, or else NULL. */
    const char *startup_error() const {
        return refusal;
    }
};

} // namespace gpu

#endif
