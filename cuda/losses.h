/* The GPU kernels of the losses. */
#ifndef SEC_CUDA_LOSSES_H
#define SEC_CUDA_LOSSES_H

#include "cuda/kernel_list.h"

namespace gpu {

/* Appends cross_entropy, sigmoid_cross_entropy and squared_error, in f32 and f64. */
void list_loss_kernels(kernel_list &list);

} // namespace gpu

#endif
