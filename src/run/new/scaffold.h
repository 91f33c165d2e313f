/* The job of `secant new`: writes the source of a plug-in that passes as it is. */
#ifndef SEC_RUN_NEW_SCAFFOLD_H
#define SEC_RUN_NEW_SCAFFOLD_H

#include <stdbool.h>
#include <stdio.h>

/* Writes a plug-in in C, or with `cuda` in CUDA. Its kernel is called `name`, which must be fit to stand in a C string.
 * It implements the built-in op `op_name`; if that is NULL, it is an example with a signature of its own. */
int sec_scaffold(FILE *out, const char *name, const char *op_name, bool cuda);

#endif
