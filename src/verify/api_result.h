/* Turns what the checker found into the secant_result of <secant/secant.h>. */
#ifndef SEC_VERIFY_API_RESULT_H
#define SEC_VERIFY_API_RESULT_H

#include "verify/verdict.h"

#include <secant/secant.h>

void sec_fill_public_result(const sec_subject *subject, const sec_kernel_result *found, secant_result *result);

/* Describes a further fault as a failure of its own. */
void sec_fill_public_fault(const sec_subject *subject, const sec_further_fault *fault, secant_result *result);

#endif
