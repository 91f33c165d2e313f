/* The built-in ops. Each is a kernel descriptor whose functions are the plain reference, in three precisions. */
#ifndef SEC_OPS_OP_H
#define SEC_OPS_OP_H

#include "ops/signature.h"

/* `precision` is SECANT_F32, SECANT_F64 or SEC_WIDE. Both return NULL when there is no such op. */
const secant_kernel *sec_op_at(int index, secant_dtype precision);
const secant_kernel *sec_op_named(const char *name, secant_dtype precision);

/* What other code needs to know of an op beyond its signature, so that none has to branch on the op's name. An op
 * declares them with TRAITS in its definition. */
typedef struct {
    const char *fuses;   /* the op of which this one runs several layers in one call; or NULL */
    bool is_recurrent;   /* it carries a state along the time axis */
    bool mixes_rows;     /* a row of its output depends on the other rows of the batch */
    bool takes_logits;   /* its first input is logits, in which -Inf is an ordinary value */
} sec_op_traits;

/* Returns the traits of the op of that name; all zero for NULL or an unknown name. */
sec_op_traits sec_op_traits_of(const char *name);

/* The op that a fused op is composed of; NULL for any other. */
static inline const char *sec_op_part(const secant_kernel *op) { return op ? sec_op_traits_of(op->op).fuses : NULL; }

/* Fails, with a message that suggests a name. */
int sec_no_such_op(const char *name);

/* Checks a descriptor and gives its signature, with its limits and attributes applied. */
int sec_kernel_signature(const secant_kernel *kernel, sec_signature *signature);

typedef struct {
    double relative, near_one, flushed; /* a share of the value, and two absolute sizes */
} sec_blur_sizes;

/* Makes the references that this thread runs imitate an honest kernel: each value that such a kernel may
 * approximate or store is moved at random by up to these sizes. Sizes of 0 end it. */
void sec_op_blur(sec_blur_sizes size, uint64_t seed);

#endif
