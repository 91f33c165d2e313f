/* For the loops that every value of a file goes through. */
#ifndef SEC_CORE_SIMD_H
#define SEC_CORE_SIMD_H

#include <stdint.h>
#include <string.h>

enum { SEC_LANES = 8 };

/* Builds a function for each instruction set, to be chosen when the program loads. ThreadSanitizer starts too late. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SEC_CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SEC_CLONED
#endif

#endif
