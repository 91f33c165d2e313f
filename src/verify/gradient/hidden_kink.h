/* A kink that no stencil sees. The middle one of three tied elements, as a sort or a median gives it, is smooth along
 * every line through the tie. But its slope is not linear in the direction, so no gradient can match it. */
#ifndef SEC_VERIFY_GRADIENT_HIDDEN_KINK_H
#define SEC_VERIFY_GRADIENT_HIDDEN_KINK_H

#include "verify/gradient/step.h"

/* Finds out whether x has ties, and an output whose slopes along two directions do not add up to that along their sum.
 * It calls only the forward pass, so a wrong backward pass cannot bring it about. */
int sec_has_hidden_kink_at_ties(sec_function *function, const sec_step *step, bool *has_kink);

#endif
