/* Sums over several GPUs by copies between them. */
#ifndef SEC_CUDA_SUM_PEER_SUM_H
#define SEC_CUDA_SUM_PEER_SUM_H

#include "cuda/context.h"

namespace gpu {

/* Enqueues an all-reduce in place, of f32 or f64. The first device adds the shares up in order, and copies the total to
 * the others. */
void sum_by_peer_copies(const sec_reduce_operand *shares, int devices, secant_dtype dtype, int64_t count);

} // namespace gpu

#endif
