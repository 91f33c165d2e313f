/* Turns the names of a signature into those of C variables. */
#ifndef SEC_RUN_NEW_IDENTIFIERS_H
#define SEC_RUN_NEW_IDENTIFIERS_H

#include "core/pool.h"
#include "ops/signature.h"

/* It starts as {0}. */
typedef struct {
    const char *taken[SEC_MAX_DIMS + SEC_MAX_ATTRIBUTES + 2 * SEC_MAX_TENSORS];
    int count;
    sec_pool pool;
} sec_identifiers;

/* Returns an identifier like the prefix and the name, which differs from all earlier ones and is free in C and CUDA.
 * If memory runs out, the pool has failed. */
const char *sec_new_identifier(sec_identifiers *identifiers, const char *prefix, const char *name);

#endif
