/* Parses a whole signature. On failure, the message gives the cause and the column. */
#ifndef SEC_OPS_SYNTAX_TENSORS_H
#define SEC_OPS_SYNTAX_TENSORS_H

#include "ops/signature.h"

/* `more_attributes` is the descriptor's `attributes`, or NULL. It may change the signature's attributes, or add some.
 */
int sec_signature_parse(sec_signature *signature, const char *text, const char *more_attributes);

/* Parses a signature that has just the attributes of a built-in op. Those that neither `text` nor `more_attributes`
 * names keep only their default value, unless `more_attributes` is "*". Naming one in the op's own text does not
 * count. */
int sec_signature_parse_for_op(sec_signature *signature, const char *text, const char *more_attributes,
                               const char *op_text);

#endif
