/* Parses what follows the shape of a tensor, such as ":i8" or ">=-1<v". None is accepted and then ignored in silence.
 */
#ifndef SEC_OPS_SYNTAX_SUFFIXES_H
#define SEC_OPS_SYNTAX_SUFFIXES_H

#include "ops/signature.h"
#include "ops/syntax/lexer.h"

typedef enum { SEC_INPUT_SIDE, SEC_OUTPUT_SIDE } sec_tensor_side;

/* Fills in the spec's dtype, content, domain and marks. */
int sec_parse_suffixes(sec_lexer *lexer, sec_signature *signature, sec_tensor_side side, sec_spec *spec);

#endif
