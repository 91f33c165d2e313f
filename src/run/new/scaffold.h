/* Writes a plug-in that passes as it is. */
#ifndef SEC_RUN_NEW_SCAFFOLD_H
#define SEC_RUN_NEW_SCAFFOLD_H

#include <stdbool.h>
#include <stdio.h>

/* `name` must be fit to stand in a C string. With an op, the plug-in starts as that op's reference. */
int sec_scaffold(FILE *out, const char *name, const char *op, bool cuda);

#endif
