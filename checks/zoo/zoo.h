/* The fault zoo: each file is one plug-in, with honest and faulty variants of one kind of kernel.
 * -DREAL=double builds them in f64, and -DBARE hides their ops, which leaves only finite differences. */
#ifndef ZOO_H
#define ZOO_H

#include <secant/half.h>
#include <secant/kernel.h>
#include <stdbool.h>
#include <stdlib.h>
#include <tgmath.h>
#undef I

#ifndef REAL
#define REAL float
#endif
typedef REAL real;

#ifdef BARE
#define OP(name, text) .signature = (text)
#else
#define OP(name, text) .op = (name)
#endif

/* The tensors and the diagnoses that a report should name are read from the source by the benchmark, and never reach
 * the checker. Alternatives are parted by '|'. A fault of WRONG_VALUES shows only against a reference: it
 * is in forward and backward alike, or lies below the resolution of finite differences in f32. */
#define VARIANT(id, ...)                                                                                               \
    { .name = #id, .dtype = DTYPE, .user = &(int){id}, __VA_ARGS__ }
#define HONEST(id, ...) VARIANT(id, __VA_ARGS__)
#define FAULTY(id, tensors, diagnoses, ...) VARIANT(id, __VA_ARGS__)
#define WRONG_VALUES(id, tensors, diagnoses, ...) VARIANT(id, __VA_ARGS__)

#ifndef DTYPE
#define DTYPE (sizeof(real) == 4 ? SECANT_F32 : SECANT_F64)
#endif

static inline int variant(const secant_call *c) { return *(const int *)c->user; }

static inline void clear(const secant_tensor *t) { memset(t->data, 0, (size_t)secant_count(t) * sizeof(real)); }

static inline real logistic(real x) { return 1 / (1 + exp(-x)); }

/* Keeps the 11 bits that TF32 does. */
static inline real tf32(real x) { return secant_float_of_((secant_bits_of_((float)x) + 0x1000U) & 0xffffe000U); }

#endif
