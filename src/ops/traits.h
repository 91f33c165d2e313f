/* What other code needs to know of an op beyond its signature, so that none has to branch on the op's name. */
#ifndef SEC_OPS_TRAITS_H
#define SEC_OPS_TRAITS_H

#include <stdbool.h>

/* An op declares these with TRAITS in its definition. Most ops have none. */
typedef struct {
    const char *fuses; /* the op of which this one runs several layers in one call; or NULL */
    bool is_recurrent; /* it carries a state along the time axis */
    bool mixes_rows;   /* a row of its output depends on the other rows of the batch */
    bool selects;      /* it chooses among elements of its input, so that tied ones may share a gradient in any way */
    bool takes_logits; /* its first input is logits, in which -Inf is an ordinary value */
} sec_op_traits;

#endif
