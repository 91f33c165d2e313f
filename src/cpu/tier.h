/* What differs between the builds of the tuned kernels. Each file is compiled once for each tier and float type. */
#ifndef SEC_CPU_TIER_H
#define SEC_CPU_TIER_H

#include "core/status.h"
#include "cpu/team.h"

#include <secant/kernel.h>
#include <stdbool.h>

/* A tile of TILE_ROWS by 4 vectors, and its operands, must fit the registers. */
#if defined(SEC_TIER_AVX512)
#define TIER(name) name##_avx512
enum { VECTOR_BYTES = 64, TILE_ROWS = 6 };
#elif defined(SEC_TIER_AVX2)
#define TIER(name) name##_avx2
enum { VECTOR_BYTES = 32, TILE_ROWS = 3 };
#elif defined(SEC_TIER_NEON)
#define TIER(name) name##_neon
enum { VECTOR_BYTES = 16, TILE_ROWS = 5 };
#else
#define TIER(name) name##_baseline
enum { VECTOR_BYTES = 16, TILE_ROWS = 2 };
#endif

#if defined(SEC_REAL_F32)
typedef float real;
typedef int32_t real_bits;
#define REAL_DTYPE SECANT_F32
#define TUNED(name) TIER(sec_cpu_##name##_f32)
#define BLAS_GEMM cblas_sgemm
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127, EXP_TERMS = 7 };
#else
typedef double real;
typedef int64_t real_bits;
#define REAL_DTYPE SECANT_F64
#define TUNED(name) TIER(sec_cpu_##name##_f64)
#define BLAS_GEMM cblas_dgemm
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023, EXP_TERMS = 13 };
#endif

enum { LANES = VECTOR_BYTES / sizeof(real) };

/* Defines the kernel of an op, given the descriptor's functions. */
#define KERNEL(id, ...)                                                                                                \
    const secant_kernel TUNED(id) = {.name = #id, .op = #id, .dtype = REAL_DTYPE, .attributes = "*", __VA_ARGS__}

static inline int64_t round_up(int64_t n, int64_t multiple) { return (n + multiple - 1) / multiple * multiple; }

#endif
