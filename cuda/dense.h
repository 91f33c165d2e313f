/* The GPU kernels of a dense layer. */
#ifndef SEC_CUDA_DENSE_H
#define SEC_CUDA_DENSE_H

#include "cuda/kernel_list.h"

namespace gpu {

/* Appends linear, batch_norm and relu, in f32 and f64. */
void list_dense_kernels(kernel_list &list);

} // namespace gpu

#endif
