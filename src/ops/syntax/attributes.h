/* Parses a list of attributes, such as "eps=1e-6, causal=0|1, lr=*". */
#ifndef SEC_OPS_SYNTAX_ATTRIBUTES_H
#define SEC_OPS_SYNTAX_ATTRIBUTES_H

#include "ops/signature.h"
#include "ops/syntax/lexer.h"

/* Reads to the end of the text, and gives the signature's attributes those values. A star keeps the values that an
 * attribute has. Only with `may_add` can the text introduce one. Sets each named attribute's place in `is_named`. */
int sec_parse_attributes(sec_lexer *lexer, sec_signature *signature, bool may_add, bool *is_named);

#endif
