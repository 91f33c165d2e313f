/* Checks the backward pass of the user's reference by finite differences of that reference, before a kernel is held to
 * it. A reference is often the very code that is under test, in a wider dtype, and would then share a wrong gradient.
 */
#ifndef SEC_VERIFY_AUTOGRAD_H
#define SEC_VERIFY_AUTOGRAD_H

#include "verify/exec/case_run.h"

typedef enum {
    SEC_AUTOGRAD_UNUSABLE,  /* there is none, or it is wrong */
    SEC_AUTOGRAD_PLAUSIBLE, /* no fault showed, but kinks, ties or noise hide a part of it */
    SEC_AUTOGRAD_CONFIRMED, /* it is right to about the precision of f32 */
    SEC_AUTOGRAD_DEFINITIVE /* the kernel declares that it defines the gradient, so it was not examined */
} sec_autograd_trust;

/* It does not call the kernel. */
int sec_examine_autograd(sec_case_run *run, sec_autograd_trust *trust);

/* Returns whether a reference can judge the gradients, element by element. */
static inline bool sec_has_true_gradients(const sec_subject *subject, sec_autograd_trust trust) {
    return sec_subject_has_built_in_reference(subject) || trust != SEC_AUTOGRAD_UNUSABLE;
}

#endif
