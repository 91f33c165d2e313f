/* The LSTM through cuDNN's RNN API. */
#ifndef SEC_CUDA_CUDNN_LSTM_H
#define SEC_CUDA_CUDNN_LSTM_H

#include "cuda/kernel_list.h"

#include <string>

namespace gpu {

/* Loads cuDNN and gives the device a handle. Returns the version in words, such as "cuDNN 9.19". Throws SEC_ABSENT if
 * cuDNN cannot be loaded, or the module was built without it. */
std::string open_cudnn(context &gpu);

/* Appends each of LSTM_OPS, in f32, f64, f16 and bf16. */
void list_cudnn_kernels(kernel_list &list);

} // namespace gpu

#endif
