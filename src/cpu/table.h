/* The tuned kernels of each float type and tier. All the tables list the same ops in the same order, then NULL.
 * Those for bf16 products are apart from that: they list only the ops that take products. */
#ifndef SEC_CPU_TABLE_H
#define SEC_CPU_TABLE_H

#include <secant/kernel.h>

extern const secant_kernel *const sec_cpu_kernels_f32_baseline[];
extern const secant_kernel *const sec_cpu_kernels_f64_baseline[];
extern const secant_kernel *const sec_cpu_kernels_bf16_baseline[];

#if defined(__x86_64__)
extern const secant_kernel *const sec_cpu_kernels_f32_avx2[];
extern const secant_kernel *const sec_cpu_kernels_f64_avx2[];
extern const secant_kernel *const sec_cpu_kernels_f32_avx512[];
extern const secant_kernel *const sec_cpu_kernels_f64_avx512[];
extern const secant_kernel *const sec_cpu_kernels_bf16_avx2[];
extern const secant_kernel *const sec_cpu_kernels_bf16_avx512[];
extern const secant_kernel *const sec_cpu_kernels_bf16_dot_avx512[];
#elif defined(__aarch64__)
extern const secant_kernel *const sec_cpu_kernels_f32_neon[];
extern const secant_kernel *const sec_cpu_kernels_f64_neon[];
extern const secant_kernel *const sec_cpu_kernels_bf16_neon[];
extern const secant_kernel *const sec_cpu_kernels_bf16_dot_neon[];
#endif

#endif
