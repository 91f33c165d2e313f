/* cuDNN's LSTM in mixed precision. It has no mode that takes f32 and multiplies in bf16, so its bf16 kernel gets
 * rounded copies of the tensors. Its sums are in f32, but within a call it keeps the state in bf16. */
#ifndef SEC_CUDA_CUDNN_MIXED_H
#define SEC_CUDA_CUDNN_MIXED_H

#include "cuda/kernel_list.h"

namespace gpu {

/* Has each f32 kernel of a device's cudnn_kernels run by the bf16 kernel of its op. */
void replace_f32_by_bf16(kernel_list &cudnn_kernels);

} // namespace gpu

#endif
