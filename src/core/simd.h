/* Help for vectorising the loops that every value of a file goes through. */
#ifndef SEC_CORE_SIMD_H
#define SEC_CORE_SIMD_H

#include <stdint.h>
#include <string.h>

/* The SIMD lanes that such a loop is written for: the doubles in an AVX-512 vector. */
enum { SEC_LANES = 8 };

/* Builds a function once for each instruction set, and has the best chosen when the program loads. ThreadSanitizer is
 * not ready at that time, so under it there is only the plain build. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SEC_CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SEC_CLONED
#endif

#endif
