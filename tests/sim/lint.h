/* Declares what nvcc knows by itself, so that the linters can read the GPU module as C++. */
#ifndef SEC_SIM_LINT_H
#define SEC_SIM_LINT_H

#include <cuda_runtime.h>
#include <device_launch_parameters.h>

void __syncthreads();
int __ffs(int bits);
unsigned __ballot_sync(unsigned mask, int predicate);
template <class value_type> value_type __shfl_xor_sync(unsigned mask, value_type value, int lane_mask);
template <class value_type> value_type atomicMax(value_type *address, value_type value);

#endif
