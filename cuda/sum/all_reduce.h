/* Sums over several GPUs. */
#ifndef SEC_CUDA_SUM_ALL_REDUCE_H
#define SEC_CUDA_SUM_ALL_REDUCE_H

#include "cuda/context.h"

namespace gpu {

/* Enqueues a sum that leaves the same total in every device's share. */
void all_reduce(const sec_reduce_operand *shares, int devices, secant_dtype dtype, int64_t count);

/* If the device takes part in sums through NCCL, waits for one of its streams and throws if a sum fails. Call it before
 * any plain wait: the stream may stand behind a sum that has failed, and will never end. */
void wait_for_pending_sums(const sec_stream &stream);

} // namespace gpu

#endif
