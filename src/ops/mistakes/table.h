/* Finds the mistakes of a built-in op. */
#ifndef SEC_OPS_MISTAKES_TABLE_H
#define SEC_OPS_MISTAKES_TABLE_H

#include "ops/mistakes/mistake.h"

/* Returns the mistakes of the op with this exact name, or NULL if it has none. */
const sec_mistaken_op *sec_mistakes_of(const char *op);

#endif
