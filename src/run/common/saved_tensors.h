/* Files that hold the tensors of one call of a kernel. A tensor's value is stored as NAME and its gradient as
 * grad/NAME. An output that is written in place of an input is out/NAME, and what a wrong result should have been is
 * under expected/. The op's attributes are attributes of the file's root. */
#ifndef SEC_RUN_COMMON_SAVED_TENSORS_H
#define SEC_RUN_COMMON_SAVED_TENSORS_H

#include "verify/exec/case_run.h"

/* Appends the name in such a file of a tensor of the signature, or of its gradient. */
void sec_saved_name(const sec_signature *signature, int tensor, bool is_gradient, char *name, size_t size);

typedef struct {
    const char *path;
    const char *kernel; /* the name of the kernel that the tensors are from */
} sec_saving;

/* Writes the tensors of a case. It is a subject's `save` function, whose context is a sec_saving. */
int sec_saved_write(void *saving, const sec_case_run *run);

#endif
