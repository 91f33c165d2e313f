/* The line that sums up a kernel's result. */
#ifndef SEC_VERIFY_HEADLINE_H
#define SEC_VERIFY_HEADLINE_H

#include "verify/verdict.h"

/* Appends one line: how sharp a pass was, the case of a failure, or else the reason for the verdict. */
void sec_kernel_result_headline(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size);

/* Appends a line for each further fault. */
void sec_describe_further_faults(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size);

/* Appends the largest sizes that a check has covered. */
void sec_describe_coverage(const sec_signature *signature, const sec_coverage *covered, char *text, size_t size);

/* Appends a line on the first shape that the kernel declined, and one on the first layout. */
void sec_describe_declined_cases(const sec_subject *subject, const sec_kernel_result *result, char *text, size_t size);

#endif
