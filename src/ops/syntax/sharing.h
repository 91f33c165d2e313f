/* Parses what a descriptor says about the memory that a kernel reuses: its `mutates` and its `aliases`. */
#ifndef SEC_OPS_SYNTAX_SHARING_H
#define SEC_OPS_SYNTAX_SHARING_H

#include "ops/signature.h"

/* Marks the tensors of a list such as "x, 2, grad", which may be NULL. */
int sec_signature_set_mutated(sec_signature *signature, const char *mutates);

/* Adds the pairs of a list such as "y=x, grad/x=grad/y", which may be NULL. `dtype` is the kernel's. */
int sec_signature_set_aliases(sec_signature *signature, const char *aliases, secant_dtype dtype);

/* Appends a pair as a descriptor gives it. */
void sec_append_alias(char *text, size_t size, const sec_signature *signature, const sec_alias *alias);

#endif
