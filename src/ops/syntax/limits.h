/* Parses the sizes that a kernel supports, such as "d%8, n>=2, k<=d, h%g, d=64|128". */
#ifndef SEC_OPS_SYNTAX_LIMITS_H
#define SEC_OPS_SYNTAX_LIMITS_H

#include "ops/signature.h"

/* Adds limits, which may be NULL, to those that the signature has. */
int sec_signature_limit(sec_signature *signature, const char *limits);

#endif
