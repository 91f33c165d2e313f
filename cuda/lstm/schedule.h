/* Our own GPU kernels of the LSTM. */
#ifndef SEC_CUDA_LSTM_SCHEDULE_H
#define SEC_CUDA_LSTM_SCHEDULE_H

#include "cuda/kernel_list.h"

namespace gpu {

/* Appends each of LSTM_OPS, in f32 and f64. */
void list_lstm_kernels(kernel_list &list);

} // namespace gpu

#endif
