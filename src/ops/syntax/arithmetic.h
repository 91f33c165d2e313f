/* Parses an extent. Each parse_ function in this folder has its rule above it. */
#ifndef SEC_OPS_SYNTAX_ARITHMETIC_H
#define SEC_OPS_SYNTAX_ARITHMETIC_H

#include "ops/signature.h"
#include "ops/syntax/lexer.h"

typedef enum {
    SEC_ADDS_DIMS, /* a name that is no attribute joins the signature as a dimension where it is first used */
    SEC_KNOWN_NAMES_ONLY
} sec_new_names;

/* The signature must have its attributes already. */
int sec_parse_extent(sec_lexer *lexer, sec_signature *signature, sec_new_names new_names, sec_extent *extent);

#endif
