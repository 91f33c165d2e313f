/* The GPU kernels that add or move whole rows. */
#ifndef SEC_CUDA_ROWS_H
#define SEC_CUDA_ROWS_H

#include "cuda/kernel_list.h"

namespace gpu {

/* Appends embedding, put_rows and add_rows, in f32 and f64. */
void list_row_kernels(kernel_list &list);

} // namespace gpu

#endif
