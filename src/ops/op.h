/* Finding the built-in ops. Each is a kernel descriptor whose functions are the op's reference, and exists in three
 * precisions: SECANT_F32, SECANT_F64 and SEC_WIDE. ops/real.h tells how to add one. */
#ifndef SEC_OPS_OP_H
#define SEC_OPS_OP_H

#include "ops/rounding_noise.h"
#include "ops/signature.h"
#include "ops/traits.h"

/* Returns the op at a position of the table, or NULL past its end. */
const secant_kernel *sec_op_at(int index, secant_dtype precision);

/* Returns the op of that name, or NULL. Case, hyphens and underscores do not count, so LayerNorm finds layer_norm. */
const secant_kernel *sec_op_named(const char *name, secant_dtype precision);

/* Returns the traits of the op of that name; all zero for NULL or an unknown name. */
sec_op_traits sec_op_traits_of(const char *name);

/* Fails, with a message that there is no such op, which suggests a similar name. */
int sec_no_such_op(const char *name);

/* Checks a descriptor and gives its signature, its own or its op's, with all its other texts applied. */
int sec_kernel_signature(const secant_kernel *kernel, sec_signature *signature);

#endif
