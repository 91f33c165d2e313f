/* What differs between the variants of the tuned kernels.
 *
 * Each kernel's source is compiled once for each tier (an instruction set, chosen by SEC_TIER_*) and each float type
 * (float if SEC_REAL_F32 is defined, otherwise double). The kernels that take matrix products have a further variant
 * for mixed precision, SEC_BF16_PRODUCTS, which factors.h explains. All the variants are linked into one program. */
#ifndef SEC_CPU_TIER_H
#define SEC_CPU_TIER_H

#include "core/status.h"

#include <secant/kernel.h>
#include <stdbool.h>

/* VECTOR_BYTES is the width of a SIMD register. TILE_ROWS is the height of the micro-kernel's tile (see tile.h): its
 * accumulators, TILE_ROWS by 4 vectors, must fit the tier's registers together with the operands. */
#if defined(SEC_TIER_AVX512)
#define WITH_TIER_SUFFIX(name) name##_avx512

enum { VECTOR_BYTES = 64, TILE_ROWS = 6 };
#elif defined(SEC_TIER_AVX2)
#define WITH_TIER_SUFFIX(name) name##_avx2

enum { VECTOR_BYTES = 32, TILE_ROWS = 3 };
#elif defined(SEC_TIER_NEON)
#define WITH_TIER_SUFFIX(name) name##_neon

enum { VECTOR_BYTES = 16, TILE_ROWS = 5 };
#else
#define WITH_TIER_SUFFIX(name) name##_baseline

enum { VECTOR_BYTES = 16, TILE_ROWS = 2 };
#endif

/* `real` is the variant's float type, and `real_bits` the signed integer of the same size.
 *
 * VARIANT_NAME(relu) is a name such as sec_cpu_relu_f32_avx2, which keeps the variants' symbols apart. A header says
 * `#define f VARIANT_NAME(f)` before it declares a function, so that the callers can write plain `f`. */
#if defined(SEC_REAL_F32)
typedef float real;
typedef int32_t real_bits;
#define REAL_DTYPE SECANT_F32
#if defined(SEC_BF16_INSTRUCTIONS)
#define VARIANT_NAME(name) WITH_TIER_SUFFIX(sec_cpu_##name##_bf16_dot)
#elif defined(SEC_BF16_PRODUCTS)
#define VARIANT_NAME(name) WITH_TIER_SUFFIX(sec_cpu_##name##_bf16)
#else
#define VARIANT_NAME(name) WITH_TIER_SUFFIX(sec_cpu_##name##_f32)
#endif
#else
typedef double real;
typedef int64_t real_bits;
#define REAL_DTYPE SECANT_F64
#define VARIANT_NAME(name) WITH_TIER_SUFFIX(sec_cpu_##name##_f64)
#endif

/* The number of elements in a vector. */
enum { SIMD_LANES = VECTOR_BYTES / sizeof(real) };

#if defined(SEC_BF16_PRODUCTS)
#define DECLARED_PRECISION "bf16"
#else
#define DECLARED_PRECISION NULL
#endif

/* Defines the descriptor of this variant's kernel for an op. The further arguments set its functions and flags. Its
 * `user` is reserved for the functions of device/spanwise.h. */
#define DEFINE_KERNEL(op_name, ...)                                                                                    \
    const secant_kernel VARIANT_NAME(op_name) = {.name = #op_name,                                                     \
                                                 .op = #op_name,                                                       \
                                                 .dtype = REAL_DTYPE,                                                  \
                                                 .attributes = "*",                                                    \
                                                 .precision = DECLARED_PRECISION,                                      \
                                                 __VA_ARGS__}

static inline int64_t divide_rounding_up(int64_t count, int64_t divisor) {
    return (count + divisor - 1) / divisor;
}

static inline int64_t round_up(int64_t count, int64_t multiple) {
    return divide_rounding_up(count, multiple) * multiple;
}

/* Returns the size in bytes of `count` elements. */
static inline size_t bytes_of_reals(int64_t count) {
    return (size_t)count * sizeof(real);
}

#endif
