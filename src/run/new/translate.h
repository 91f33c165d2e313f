/* Turns the code of a reference into that of a plug-in. */
#ifndef SEC_RUN_NEW_TRANSLATE_H
#define SEC_RUN_NEW_TRANSLATE_H

#include "ops/signature.h"

#include <stdio.h>

/* Writes `code` with may_round(x) and its variants as plain x, since only the checker has a use for them. */
void sec_translate_to_c(FILE *out, const char *code);

/* Writes `code` as sec_translate_to_c does, but for a GPU: its functions can run there, and take the types of
 * templates/prologue.cu. `signature` is the op's. */
void sec_translate_to_cuda(FILE *out, const char *code, const sec_signature *signature);

#endif
