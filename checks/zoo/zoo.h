/* The fault zoo, on which the checker is tested. Each file is one plug-in, with correct and faulty variants of one kind
 * of kernel. The variants share their code, and branch on variant_of() where they differ.
 *
 *   -DREAL=double    builds the kernels in f64
 *   -DNO_REFERENCE   hides which built-in op a kernel computes, which leaves the checker only finite differences
 */
#ifndef ZOO_H
#define ZOO_H

#include <secant/half.h>
#include <secant/kernel.h>
#include <stdbool.h>
#include <stdlib.h>
#include <tgmath.h>
#undef I /* the imaginary unit; here I is a size */

#ifndef REAL
#define REAL float
#endif
typedef REAL real;

#ifndef DTYPE
#define DTYPE (sizeof(real) == sizeof(float) ? SECANT_F32 : SECANT_F64)
#endif

/* The fields of a descriptor that say what the kernel computes. */
#ifdef NO_REFERENCE
#define OP(op_name, op_signature) .signature = (op_signature)
#else
#define OP(op_name, op_signature) .op = (op_name)
#endif

/* The descriptor of a variant. `id` is a constant of the file's enum, and becomes the kernel's name. */
#define VARIANT(id, ...)                                                                                               \
    { .name = #id, .dtype = DTYPE, .user = &(int){id}, __VA_ARGS__ }

/* The macros below also say what the checker should report. checks/bench/zoo.py reads that from the source, one entry
 * to a line, so it never reaches the checker. */

/* A kernel that must pass. */
#define CORRECT(id, ...) VARIANT(id, __VA_ARGS__)

/* A kernel that must fail, with a report that names one of `tensors` and one of `diagnoses`. Alternatives are separated
 * by '|', and each must truly describe the fault or the error that it causes. "" stands for no tensor, and "unknown"
 * for an error with no pattern. */
#define FAULTY(id, tensors, diagnoses, ...) VARIANT(id, __VA_ARGS__)

/* As FAULTY, for a fault that shows only against a reference: forward and backward agree with each other, or differ by
 * less than finite differences resolve in f32. */
#define NEEDS_REFERENCE(id, tensors, diagnoses, ...) VARIANT(id, __VA_ARGS__)

/* Says that in some builds and at one seed, the checker catches a faulty kernel but misnames its fault, and reports
 * this `tensor` and `diagnosis`. tests/zoo.t runs that seed and requires exactly this report, so delete the line when
 * the checker improves. The benchmark counts it as named wrongly. The assertion only makes the compiler check the
 * `id`. */
#define KNOWN_MISS(id, builds, seed, tensor, diagnosis) _Static_assert((id) >= 0, "the variant exists")

/* Says that a faulty kernel depends on the timing of threads, and that the checker, which always catches it, misnames
 * its fault in some runs. tests/zoo.t requires every run to fail at a listed tensor, and one of a few runs to give a
 * listed diagnosis. */
#define OCCASIONAL_MISS(id) _Static_assert((id) >= 0, "the variant exists")

/* Returns the `id` of the variant that is being called. */
static inline int variant_of(const secant_call *call) {
    return *(const int *)call->user;
}

/* Returns the size in bytes of a contiguous tensor of reals. */
static inline size_t bytes_of(const secant_tensor *tensor) {
    return (size_t)secant_count(tensor) * sizeof(real);
}

static inline void set_to_zero(const secant_tensor *tensor) {
    memset(tensor->data, 0, bytes_of(tensor));
}

/* Returns how many of `count` elements a loop over whole blocks covers, when nothing sees to the remainder. */
static inline int64_t without_tail(int64_t count, int64_t block) {
    return count / block * block;
}

static inline real sigmoid(real x) {
    return 1 / (1 + exp(-x));
}

/* Rounds to the 11 significant bits of TF32, by dropping the low 13 bits of a float. */
static inline real round_to_tf32(real x) {
    const uint32_t dropped_bits = 0x1fffU;
    const uint32_t half_ulp = 0x1000U;
    return secant_float_of_((secant_bits_of_((float)x) + half_ulp) & ~dropped_bits);
}

#endif
