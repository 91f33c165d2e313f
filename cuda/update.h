/* The GPU kernels that follow the backward pass. */
#ifndef SEC_CUDA_UPDATE_H
#define SEC_CUDA_UPDATE_H

#include "cuda/kernel_list.h"

namespace gpu {

/* Appends clip, scan, sgd, momentum and adam, in f32 and f64. */
void list_update_kernels(kernel_list &list);

} // namespace gpu

#endif
